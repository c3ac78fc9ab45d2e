"""Running the tagger on windows: packing, the few compiled shapes, and every local device."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from medner_jax.documents import Span
from medner_jax.encoding.packing import SHORTEST_ROW, Piece, Rows, lay_out, pack
from medner_jax.nn.decoders import ScoredSpans
from medner_jax.nn.tagger import Params
from medner_jax.runtime import AXIS, replicated
from medner_jax.weights.model import Model

Owners = dict[tuple[int, int], int]
"""Which piece begins at each (row, column) of a call."""

_CALLS_IN_FLIGHT = 2  # The host unpacks one call's spans while the devices work on the next.


def usual_rows(device: Any) -> int:
    return 8 if device.platform == "cpu" else 64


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
        self._params: Params = {}

    def use(self, params: Params) -> None:
        """Takes these weights, rounding each product's operand once rather than at every call."""
        operands = jax.tree.map_with_path(
            lambda path, array: array.astype(self._dtype) if path[-1].key == "kernel" else array, params
        )
        self._params = replicated(operands, self._devices)

    def __call__(self, pieces: Sequence[Piece]) -> list[list[Span]]:
        """Each piece's spans, counted in its text's tokens."""
        found: list[list[Span]] = [[] for _ in pieces]
        running: collections.deque[tuple[ScoredSpans, Rows, Owners]] = collections.deque()
        for rows, owners in self._calls(pieces):
            running.append((self.forward(self._params, rows), rows, owners))
            if len(running) > _CALLS_IN_FLIGHT:
                _collect(*running.popleft(), pieces, found)
        while running:
            _collect(*running.popleft(), pieces, found)
        return found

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
            rows = pack(
                [pieces[index] for index in owners.values()],
                list(owners),
                (devices * count, length),
                self._model.vocabulary,
                with_pinyin=self._model.architecture.is_chinesebert,
            )
            yield jax.tree.map(lambda array: array.reshape(devices, -1, *array.shape[1:]), rows), owners


def _collect(
    output: ScoredSpans,
    rows: Rows,
    owners: Owners,
    pieces: Sequence[Piece],
    found: list[list[Span]],
) -> None:
    start, end, label, score = (array.reshape(-1, array.shape[-1]) for array in jax.device_get(output))
    filled = np.nonzero(label >= 0)
    positions = rows.positions.reshape(len(start), -1)[filled[0], start[filled]]
    columns = (filled[0], start[filled], positions, end[filled] - start[filled], label[filled])
    scores = score[filled].astype(np.float64).round(6).tolist()
    for row, column, position, length, kind, probability in zip(*(c.tolist() for c in columns), scores, strict=True):
        index = owners[row, column - position]
        first = pieces[index].start + position - 1
        found[index].append(Span(first, first + length, kind, probability))
