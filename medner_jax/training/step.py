"""The training step: a pure function that runs under `pmap` on any number of devices."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int, PyTree, UInt32

from medner_jax.nn.formulation import Formulation
from medner_jax.nn.tagger import Params
from medner_jax.runtime.compiler import compiler_options
from medner_jax.runtime.devices import AXIS, shardings

Loss = Callable[[Params, PyTree, Array], Float[Array, ""]]
"""Takes parameters, one part of a batch and a dropout key, and returns the loss summed over that part's examples."""


class State(NamedTuple):
    step: Int[Array, ""]
    params: Params
    optimizer: optax.OptState
    seed: UInt32[Array, ""]


def first_state(params: Params, optimizer: optax.GradientTransformation, seed: int) -> State:
    """Build the initial state on the host, so that nothing is compiled. The optimizer's state must start as zeros."""
    moments = jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), jax.eval_shape(optimizer.init, params))
    return State(np.int32(0), params, moments, np.uint32(seed))  # type: ignore[arg-type]


class Batch(NamedTuple):
    """One update's examples.

    The first two axes of `parts` are this host's devices and the gradient accumulation parts.
    """

    parts: PyTree
    examples: Float[Any, " devices"]
    """The total number of examples on all devices and in all parts, repeated for each device."""
    stopping: Bool[Any, " devices"]
    """Whether this host was asked to stop. The step shares this flag, so that all hosts stop at the same step."""


class StepReport(NamedTuple):
    loss: Float[Array, ""]
    gradient_norm: Float[Array, ""]
    stopping: Bool[Array, ""]


def loss_and_gradients(loss: Loss, params: Params, batch: Batch, key: Array) -> tuple[Float[Array, ""], Params]:
    """Return the whole batch's mean loss and gradients, on each device of `AXIS`. Padding adds nothing to them."""
    count = len(jax.tree.leaves(batch.parts)[0])
    keys = jax.random.split(jax.random.fold_in(key, jax.lax.axis_index(AXIS)), count)

    def of_part(index: Any) -> tuple[Array, Params]:
        part = jax.tree.map(lambda array: array[index], batch.parts)
        return jax.value_and_grad(lambda params: loss(params, part, keys[index]) / batch.examples)(params)

    if count == 1:
        local = of_part(0)
    else:
        zeros = (jnp.zeros(()), jax.tree.map(jnp.zeros_like, params))
        local = jax.lax.fori_loop(0, count, lambda index, total: optax.tree.add(total, of_part(index)), zeros)
    # Reduce after differentiating: a gradient taken through psum is multiplied by the device count.
    return jax.lax.psum(local, AXIS) if jax.lax.axis_size(AXIS) > 1 else local


def make_step(loss: Loss, optimizer: optax.GradientTransformation, devices: Sequence[Any], form: Formulation) -> Any:
    """Return a function that takes a State and a Batch, and returns the next State and a StepReport.

    The state is replicated, with no added device axis, and its buffers are donated.
    """

    def step(state: State, batch: Batch) -> tuple[State, StepReport]:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        value, gradients = loss_and_gradients(loss, state.params, batch, key)
        updates, moments = optimizer.update(gradients, state.optimizer, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        stopping = jax.lax.psum(batch.stopping.astype(jnp.int32), AXIS) > 0
        report = StepReport(value, optax.tree.norm(gradients), stopping)
        return State(state.step + 1, params, moments, state.seed), report

    mapped = jax.pmap(step, AXIS, in_axes=(None, 0), out_axes=None, donate_argnums=0, devices=devices)
    if jax.process_count() > 1:  # Inside `jit`, `pmap` would use this host's devices alone.
        return mapped
    # `pmap` itself takes no compiler options, and spends a millisecond of Python on each call.
    options = compiler_options(form, devices[0])
    return jax.jit(mapped, in_shardings=shardings(devices), donate_argnums=0, compiler_options=options)
