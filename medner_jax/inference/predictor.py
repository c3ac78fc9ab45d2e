"""Running the tagger on windows: packing, the few compiled shapes, and every local device."""

import collections
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from medner_jax.documents import Span
from medner_jax.encoding.packing import SHORTEST_ROW, Piece, Rows, lay_out
from medner_jax.evaluation.calibration import Calibration
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.stacking import arranged
from medner_jax.nn.tagger import Params, Tagging
from medner_jax.progress import counted, saying_if_slow
from medner_jax.runtime import compiler_options, replicated, shardings
from medner_jax.weights.model import Model

Shape = tuple[int, int]
"""Rows on one device, and their length."""
Owners = dict[tuple[int, int], int]
"""Which piece begins at each (row, column) of a call."""

# One call's scans and small operations leave cores idle that another's products can use. On an accelerator, one
# call's transfers overlap the other's work.
_CALLS_AT_ONCE = 2
_FEW_ROWS = 4  # An accelerator takes about as long over these as over one.


class Found(NamedTuple):
    spans: list[list[Span]]
    """Each piece's, counted in its text's tokens."""
    votes: list[Any]
    """For each piece's tokens, the log probability of each status, if the model has learned them."""


def usual_rows(device: Any, model: Model) -> int:
    return (8 if device.platform == "cpu" else 64) * (2 if model.architecture.is_small else 1)


class Predictor:
    def __init__(self, model: Model, form: Formulation, rows: int, devices: Sequence[Any]) -> None:
        self._model, self._form, self._devices = model, form, devices
        tagger, (whole, shared_out) = model.tagger(form), shardings(devices)
        on_each_device = jax.shard_map(
            lambda params, rows: tagger.apply({"params": params}, rows),
            mesh=whole.mesh,
            in_specs=(whole.spec, shared_out.spec),
            out_specs=shared_out.spec,
            check_vma=False,
        )
        options = compiler_options(form, devices[0])
        self._forward = jax.jit(on_each_device, in_shardings=(whole, shared_out), compiler_options=options)
        self.shapes = _shapes(rows, model.config.model.max_length, form)
        """What one device may be given, the cheapest first."""
        self.tokens_per_call = rows * model.config.model.max_length * len(devices)
        self.calibration = model.calibration
        self._params: Params = {}
        self._programs: dict[Shape, jax.stages.Compiled] = {}
        self._compiling = threading.Lock()
        self._callers = ThreadPoolExecutor(_CALLS_AT_ONCE)

    def use(self, params: Params) -> None:
        """Takes these weights, rounding each product's operand once rather than at every call."""
        # Run one by one on a device, each conversion would be compiled by itself.
        is_on_device = any(isinstance(array, jax.Array) for array in jax.tree.leaves(params))
        is_rounded = self._form.precision != "float32"
        operands = (_rounded_at_once if is_on_device and is_rounded else _rounded)(params, self._form.precision)
        self._params = replicated(arranged(operands, self._form), self._devices)

    def trace(self, params: Params, shape: Shape) -> jax.stages.Traced:
        """The program for one shape of rows. Of the weights, it needs only the shapes."""
        operands = jax.eval_shape(partial(_rounded, precision=self._form.precision), params)
        return self._forward.trace(arranged(operands, self._form), self._packed([], [], *shape))

    def compile_all(self) -> None:
        """So that no later call waits for the compiler."""
        for shape in self.shapes:
            self.forward(self._params, self._packed([], [], *shape))

    def compile_one_shape_ahead(self, params: Params) -> None:
        """Keeps only the largest shape, and compiles it in a thread while the caller goes on training."""
        self.shapes = self.shapes[-1:]
        self._callers.submit(self._compiled, params, self.shapes[0])

    def _compiled(self, params: Params, shape: Shape) -> jax.stages.Compiled:
        with self._compiling:
            if shape not in self._programs:
                with saying_if_slow(f"Compiling the predictor for {counted(shape[0], 'row')} of {shape[1]} tokens."):
                    self._programs[shape] = self.trace(params, shape).lower().compile()
            return self._programs[shape]

    def forward(self, params: Params, rows: Rows) -> Tagging:
        shape = (len(rows.ids) // len(self._devices), rows.ids.shape[1])
        program = self._programs.get(shape) or self._compiled(params, shape)
        return jax.device_get(program(params, rows))

    def start(self, pieces: Sequence[Piece]) -> Callable[[], Found]:
        """Sets the devices to work, and returns the function that waits for what they find."""
        calls, params = list(self._calls(pieces)), self._params
        # Handing a lone call to a thread would only add to one sentence's latency.
        submit = self._callers.submit if len(calls) > 1 else _at_once
        outputs = [submit(partial(self.forward, params), rows) for rows, _ in calls]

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
        return self._model.pack(pieces, places, (len(self._devices) * count, length))


def _shapes(rows: int, longest: int, form: Formulation) -> list[Shape]:
    """Two for an accelerator, where padding is nearly free and compiling is slow. At most eight for a CPU."""
    if form.for_accelerator:
        return sorted({(min(rows, _FEW_ROWS), longest), (rows, longest)})
    lengths = {min(length, longest) for length in (SHORTEST_ROW, 2 * SHORTEST_ROW, 4 * SHORTEST_ROW)}
    counts = {-(-rows // share) for share in (rows, 8, 4, 2, 1)}
    return sorted({(1, length) for length in lengths} | {(count, longest) for count in counts})


def _rounded(params: Params, precision: str) -> Params:
    return jax.tree.map_with_path(
        lambda path, array: array.astype(precision, copy=False) if path[-1].key == "kernel" else array, params
    )


_rounded_at_once = jax.jit(_rounded, static_argnums=1)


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
    (start, end, label, score), statuses = output
    for (row, column), index in owners.items() if statuses is not None else ():
        found.votes[index] = statuses[row, column + 1 : column + pieces[index].size - 1]
    filled = np.nonzero(label >= 0)
    columns = start[filled]
    # A token's position counts from its window's [CLS], and so leads to the window.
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
