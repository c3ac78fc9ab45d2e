"""Running the tagger on all local devices, with replicated weights and a compiled program for each of a few shapes."""

import copy
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax

from medner_jax.encoding.packing import SHORTEST_ROW, Rows
from medner_jax.model.model import Model
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.stacking import arrange_params
from medner_jax.nn.tagger import Params, Tagging
from medner_jax.progress import format_count, saying_if_slow
from medner_jax.runtime.compiler import compiler_options
from medner_jax.runtime.devices import replicate, shardings

Shape = tuple[int, int]
"""The number of rows on one device, and their length."""

_FEW_ROWS = 4  # An accelerator takes about as long for this many rows as for one.


def usual_rows(device: Any, model: Model) -> int:
    return (8 if device.platform == "cpu" else 64) * (2 if model.architecture.is_small else 1)


class Network:
    def __init__(self, model: Model, form: Formulation, rows: int, devices: Sequence[Any]) -> None:
        """Set up a network without weights. `with_params` returns a copy that has them."""
        self._encoder, self._form, self._devices = model.row_encoder(), form, devices
        tagger, (whole, shared_out) = model.tagger(form), shardings(devices)

        def predict(params: Params, rows: Rows) -> Any:
            return tagger.apply({"params": params}, rows)

        on_each_device = jax.shard_map(
            predict,
            mesh=whole.mesh,
            in_specs=(whole.spec, shared_out.spec),
            out_specs=shared_out.spec,
            check_vma=False,
        )
        options = compiler_options(form, devices[0])
        self._jitted = jax.jit(on_each_device, in_shardings=(whole, shared_out), compiler_options=options)
        self.shapes = _shapes(rows, model.config.model.max_length, form)
        self.device_count, self.rounding = len(devices), form.rounding
        self._params: Params = {}
        self._programs: dict[Shape, jax.stages.Compiled] = {}
        self._compiling = threading.Lock()

    def with_params(self, params: Params) -> "Network":
        """Return a copy that has these weights and shares the compiled programs. The kernels are rounded here, once."""
        # Round arrays on a device in one jitted call. Otherwise each conversion would be compiled separately.
        is_on_device = any(isinstance(array, jax.Array) for array in jax.tree.leaves(params))
        rounded = _round_kernels_jitted if is_on_device and self._form.precision != "float32" else _round_kernels
        loaded = copy.copy(self)
        loaded._params = replicate(arrange_params(rounded(params, self._form.precision), self._form), self._devices)
        return loaded

    def run(self, rows: Rows) -> Tagging:
        shape = (len(rows.ids) // self.device_count, rows.ids.shape[1])
        program = self._programs.get(shape) or self._compile(self._params, shape)
        return jax.device_get(program(self._params, rows))

    def trace(self, params: Params, shape: Shape) -> jax.stages.Traced:
        """Trace the program for one shape of rows. Only the shapes of `params` are used."""
        operands = jax.eval_shape(partial(_round_kernels, precision=self._form.precision), params)
        blank = self._encoder.pack([], [], (self.device_count * shape[0], shape[1]))
        return self._jitted.trace(arrange_params(operands, self._form), blank)

    def compile_one_shape_ahead(self, params: Params) -> None:
        """Keep only the largest shape, and compile it in a background thread while the caller goes on training.

        If compiling fails, the first call to `run` compiles again and raises the error.
        """
        self.shapes = self.shapes[-1:]
        ThreadPoolExecutor(1).submit(self._compile, params, self.shapes[0])

    def _compile(self, params: Params, shape: Shape) -> jax.stages.Compiled:
        with self._compiling:
            if shape not in self._programs:
                with saying_if_slow(
                    f"Compiling the predictor for {format_count(shape[0], 'row')} of {shape[1]} tokens."
                ):
                    self._programs[shape] = self.trace(params, shape).lower().compile()
            return self._programs[shape]


def _shapes(rows: int, longest: int, form: Formulation) -> list[Shape]:
    """Return the batch shapes to compile, smallest first.

    An accelerator gets at most two, because there padding is cheap and compiling is slow. A CPU gets at most eight.
    """
    if form.for_accelerator:
        return sorted({(min(rows, _FEW_ROWS), longest), (rows, longest)})
    lengths = {min(length, longest) for length in (SHORTEST_ROW, 2 * SHORTEST_ROW, 4 * SHORTEST_ROW)}
    counts = {-(-rows // share) for share in (rows, 8, 4, 2, 1)}
    return sorted({(1, length) for length in lengths} | {(count, longest) for count in counts})


def _round_kernels(params: Params, precision: str) -> Params:
    return jax.tree.map_with_path(
        lambda path, array: array.astype(precision, copy=False) if path[-1].key == "kernel" else array, params
    )


_round_kernels_jitted = jax.jit(_round_kernels, static_argnums=1)
