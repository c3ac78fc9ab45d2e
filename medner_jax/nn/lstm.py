"""A bidirectional LSTM as one `lax.scan`, which starts afresh at each window."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float, Int

from medner_jax.nn.products import Dense, matmul, multiplier, transposed
from medner_jax.nn.segments import is_first, is_last

_UNROLL = 4  # Each turn of a loop has a cost of its own: on a CPU, this nearly halves the forward pass.


class BiLSTM(nn.Module):
    """One layer, one bias a gate. Gates are in PyTorch's order: input, forget, cell, output."""

    units: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T 2*units"]:
        # All inputs are projected in one product, which leaves the scan only the recurrent one.
        forward = Dense(4 * self.units, self.dtype, name="forward")(x)
        backward = Dense(4 * self.units, self.dtype, name="backward")(x)
        recurrent = self.param("recurrent", _orthogonal_gates, self.units)
        projected = jnp.stack([forward, backward[:, ::-1]]).transpose(2, 0, 1, 3)
        restarts = jnp.stack([is_first(segments), is_last(segments)[:, ::-1]]).transpose(2, 0, 1)
        states = _recur(projected, recurrent, restarts[..., None], self.dtype)
        return jnp.concatenate([states[:, 0], states[::-1, 1]], axis=-1).swapaxes(0, 1)


def _orthogonal_gates(key: Array, units: int) -> Float[Array, "2 U 4*U"]:
    blocks = jax.random.orthogonal(key, units, (2, 4))
    return blocks.transpose(0, 2, 1, 3).reshape(2, units, 4 * units)


def _scan(
    projected: Float[Array, "T 2 B 4*U"],
    recurrent: Float[Array, "2 U 4*U"],
    restarts: Bool[Array, "T 2 B 1"],
    dtype: Any,
) -> Float[Array, "T 2 B U"]:
    times_recurrent = multiplier(recurrent, dtype)

    def step(state: tuple[Array, Array], token: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        gates, restart = token
        hidden, cell = (jnp.where(restart, 0, part) for part in state)
        admit, forget, candidate, emit = jnp.split(gates + times_recurrent(hidden), 4, -1)
        cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros((*projected.shape[1:3], recurrent.shape[1]))
    return jax.lax.scan(step, (zeros, zeros), (projected, restarts), unroll=_UNROLL)[1]


_recur = jax.custom_vjp(_scan, nondiff_argnums=(3,))


def _recur_forward(projected: Array, recurrent: Array, restarts: Array, dtype: Any) -> tuple[Array, Any]:
    states, pull_back = jax.vjp(partial(_scan, recurrent=recurrent, restarts=restarts, dtype=dtype), projected)
    return states, (pull_back, states, restarts)


def _recur_backward(dtype: Any, saved: tuple[Callable, Array, Array], gradient: Array) -> tuple[Array, Array, None]:
    """Takes the recurrent weights' gradient in one product after the scan, not in a small one at each step."""
    pull_back, states, restarts = saved
    (gates,) = pull_back(gradient)
    previous = jnp.where(restarts, 0, jnp.concatenate([jnp.zeros_like(states[:1]), states[:-1]]))
    inputs, outputs = (each.swapaxes(0, 1).reshape(2, -1, each.shape[-1]) for each in (previous, gates))
    return gates, jnp.stack([matmul(transposed(inputs[way]), outputs[way], dtype) for way in (0, 1)]), None


_recur.defvjp(_recur_forward, _recur_backward)
