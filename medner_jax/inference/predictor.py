"""Running the tagger on windows: packing them into rows, and mapping the spans found back to their windows."""

import collections
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numpy as np

from medner_jax.encoding.packing import Piece, Rows, lay_out
from medner_jax.evaluation.calibration import Calibration
from medner_jax.inference.network import Shape
from medner_jax.model.model import Model
from medner_jax.nn.tagger import Tagging
from medner_jax.records import Span

Owners = dict[tuple[int, int], int]
"""The index of the piece that begins at each (row, column) of one call to the network."""

# Calls overlap. On a CPU, one call's matrix products use the cores that the other's scans and small operations leave
# idle. On an accelerator, one call's transfers overlap the other's computation.
CALLS_AT_ONCE = 2


class Found(NamedTuple):
    spans: list[list[Span]]
    """The spans of each piece, with offsets in the tokens of its whole text."""
    votes: list[Any]
    """For each piece's tokens, the log probability of each status, if the model has learned them."""


class RowTagger(Protocol):
    """Runs the tagger on packed rows. It is a Network, or a proxy for a Network in another process."""

    device_count: int
    rounding: str

    @property
    def shapes(self) -> Sequence[Shape]:
        """The batch shapes that one device accepts, the cheapest first."""

    def run(self, rows: Rows) -> Tagging: ...


class Predictor:
    def __init__(self, model: Model, network: RowTagger) -> None:
        self._model, self._network = model, network
        self.tokens_per_call = math.prod(network.shapes[-1]) * network.device_count
        self._callers = ThreadPoolExecutor(CALLS_AT_ONCE)

    def compile_all(self) -> None:
        """Compile the program for every shape now, so that no later call has to wait for the compiler."""
        for count, length in self._network.shapes:
            self._network.run(self._model.row_encoder().pack([], [], (self._network.device_count * count, length)))

    def start(self, pieces: Sequence[Piece]) -> Callable[[], Found]:
        """Start running the network on the pieces, and return a function that waits for the results."""
        calls = list(self._calls(pieces))
        # Run a single call directly, because a thread would only add latency.
        submit = self._callers.submit if len(calls) > 1 else _run_now
        outputs = [submit(self._network.run, rows) for rows, _ in calls]

        def finish() -> Found:
            found = Found([[] for _ in pieces], [None] * len(pieces))
            for output, (rows, owners) in zip(outputs, calls, strict=True):
                _collect(output.result(), rows, owners, pieces, self._model.calibration, found)
            return found

        # If the caller drops `finish`, as after Ctrl-C or `| head`, cancel the calls that have not started.
        weakref.finalize(finish, lambda: [output.cancel() for output in outputs])
        return finish

    def _calls(self, pieces: Sequence[Piece]) -> Iterator[tuple[Rows, Owners]]:
        devices, (most_rows, longest) = self._network.device_count, self._network.shapes[-1]
        layout = lay_out([piece.size for piece in pieces], longest, spread=devices)
        calls: dict[int, Owners] = collections.defaultdict(dict)
        for index, (row, column) in enumerate(layout.places):
            call, row = divmod(row, most_rows * devices)
            calls[call][row, column] = index
        for call, owners in calls.items():
            needed = -(-min(layout.rows - call * most_rows * devices, most_rows * devices) // devices)
            count, length = next(s for s in self._network.shapes if s[0] >= needed and s[1] >= layout.length)
            own = [pieces[index] for index in owners.values()]
            yield self._model.row_encoder().pack(own, list(owners), (devices * count, length)), owners


def _run_now(function: Callable[[Rows], Tagging], rows: Rows) -> Future[Tagging]:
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
    start, end, label, score = map(np.asarray, output.spans)
    if output.statuses is not None:
        for (row, column), index in owners.items():
            found.votes[index] = output.statuses[row, column + 1 : column + pieces[index].size - 1]
    filled = np.nonzero(label >= 0)
    columns = start[filled]
    # Positions count from the window's [CLS], so a token's column minus its position is where its window begins.
    owner_at = np.zeros(rows.ids.shape, np.int64)
    for place, index in owners.items():
        owner_at[place] = index
    positions = rows.positions[filled[0], columns]
    indices = owner_at[filled[0], columns - positions].tolist()
    firsts = np.array([pieces[index].start for index in indices], np.int64) + positions - 1
    probabilities = score[filled].astype(np.float64)
    scores = (calibration(probabilities) if calibration else probabilities).round(6)
    values = (array.tolist() for array in (firsts, firsts + end[filled] - columns, label[filled], scores))
    for index, span in zip(indices, map(Span, *values), strict=True):
        found.spans[index].append(span)
