"""Running the tagger on windows: packing, the few compiled shapes, and every local device."""

import collections
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from medner_jax.documents import Span
from medner_jax.encoding.packing import SHORTEST_ROW, Piece, Rows, lay_out
from medner_jax.evaluation.calibration import Calibration
from medner_jax.nn.tagger import Params, Tagging
from medner_jax.runtime import AXIS, replicated
from medner_jax.weights.model import Model

Owners = dict[tuple[int, int], int]
"""Which piece begins at each (row, column) of a call."""

# One call's scans and small operations leave cores idle that another's products can use. On an accelerator, one
# call's transfers overlap the other's work.
_CALLS_AT_ONCE = 2


class Found(NamedTuple):
    spans: list[list[Span]]
    """Each piece's, counted in its text's tokens."""
    votes: list[Any]
    """For each piece's tokens, the log probability of each status, if the model has learned them."""


def usual_rows(device: Any, model: Model) -> int:
    return (8 if device.platform == "cpu" else 64) * (2 if model.architecture.is_small else 1)


class Predictor:
    def __init__(self, model: Model, dtype: Any, rows: int, devices: Sequence[Any]) -> None:
        self._model, self._dtype, self._devices = model, dtype, devices
        tagger = model.tagger(dtype)
        self.forward = jax.pmap(
            lambda params, rows: tagger.apply({"params": params}, rows),
            AXIS,
            in_axes=(None, 0),
            devices=devices,
        )
        longest = model.config.model.max_length
        lengths = {min(length, longest) for length in (SHORTEST_ROW, 2 * SHORTEST_ROW, 4 * SHORTEST_ROW)}
        counts = {-(-rows // share) for share in (rows, 8, 4, 2, 1)}
        self.shapes = sorted({(1, length) for length in lengths} | {(count, longest) for count in counts})
        """What one device may be given: at most eight shapes, the cheapest first."""
        self.tokens_per_call = rows * longest * len(devices)
        self.calibration = model.calibration
        self._params: Params = {}
        self._callers = ThreadPoolExecutor(_CALLS_AT_ONCE)

    def use(self, params: Params) -> None:
        """Takes these weights, rounding each product's operand once rather than at every call."""
        operands = jax.tree.map_with_path(
            lambda path, array: array.astype(self._dtype) if path[-1].key == "kernel" else array, params
        )
        self._params = replicated(operands, self._devices)

    def compile_all(self) -> None:
        """So that no later call waits for the compiler."""
        for shape in self.shapes:
            jax.block_until_ready(self.forward(self._params, self._packed([], [], *shape)))

    def start(self, pieces: Sequence[Piece]) -> Callable[[], Found]:
        """Sets the devices to work, and returns the function that waits for what they find."""
        calls, params = list(self._calls(pieces)), self._params
        # Handing a lone call to a thread would only add to one sentence's latency.
        submit = self._callers.submit if len(calls) > 1 else _at_once
        outputs = [submit(lambda rows: jax.device_get(self.forward(params, rows)), rows) for rows, _ in calls]

        def finish() -> Found:
            found = Found([[] for _ in pieces], [None] * len(pieces))
            for output, (rows, owners) in zip(outputs, calls, strict=True):
                _collect(output.result(), rows, owners, pieces, self.calibration, found)
            return found

        # If nobody is left to wait, as after Ctrl-C or `| head`, calls that have not begun never do.
        weakref.finalize(finish, lambda: [output.cancel() for output in outputs])
        return finish

    def _calls(self, pieces: Sequence[Piece]) -> Iterator[tuple[Rows, Owners]]:
        devices, (most_rows, longest) = len(self._devices), self.shapes[-1]
        layout = lay_out([piece.size for piece in pieces], longest, spread=devices)
        calls: dict[int, Owners] = collections.defaultdict(dict)
        for index, (row, column) in enumerate(layout.places):
            call, row = divmod(row, most_rows * devices)
            calls[call][row, column] = index
        for call, owners in calls.items():
            needed = -(-min(layout.rows - call * most_rows * devices, most_rows * devices) // devices)
            count, length = next(s for s in self.shapes if s[0] >= needed and s[1] >= layout.length)
            yield self._packed([pieces[index] for index in owners.values()], list(owners), count, length), owners

    def _packed(self, pieces: Sequence[Piece], places: list[tuple[int, int]], count: int, length: int) -> Rows:
        devices = len(self._devices)
        rows = self._model.pack(pieces, places, (devices * count, length))
        return jax.tree.map(lambda array: array.reshape(devices, -1, *array.shape[1:]), rows)


def _at_once(function: Callable[[Rows], Tagging], rows: Rows) -> Future[Tagging]:
    done: Future[Tagging] = Future()
    done.set_result(function(rows))
    return done


def _collect(
    output: Tagging,
    rows: Rows,
    owners: Owners,
    pieces: Sequence[Piece],
    calibration: Calibration | None,
    found: Found,
) -> None:
    (start, end, label, score), statuses = jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), output)
    for (row, column), index in owners.items() if statuses is not None else ():
        found.votes[index] = statuses[row, column + 1 : column + pieces[index].size - 1]
    filled = np.nonzero(label >= 0)
    positions = rows.positions.reshape(len(start), -1)[filled[0], start[filled]]
    columns = (filled[0], start[filled], positions, end[filled] - start[filled], label[filled])
    probabilities = score[filled].astype(np.float64)
    scores = (calibration(probabilities) if calibration else probabilities).round(6).tolist()
    for row, column, position, length, kind, probability in zip(*(c.tolist() for c in columns), scores, strict=True):
        index = owners[row, column - position]
        first = pieces[index].start + position - 1
        found.spans[index].append(Span(first, first + length, kind, probability))
