"""A bidirectional LSTM as one `lax.scan`. Its state is reset at the start of each window.

Every operation inside the scan has a fixed cost per iteration. So the scan holds only what depends on the previous
iteration: one matrix product and a few elementwise operations. Everything else is computed for all tokens at once, in
both the forward and the backward pass.
"""

from functools import partial

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float, Int

from medner_jax.nn.formulation import Formulation
from medner_jax.nn.products import Dense, apply_together, batched_matmul, matmul, transposed
from medner_jax.nn.segments import is_first, is_last

_ROW_MULTIPLE = 8
_UNROLL = 4  # Each loop iteration has an overhead. On a CPU, unrolling nearly halves the forward pass's time.


class BiLSTM(nn.Module):
    """A one-layer BiLSTM with one bias per gate. Gates are in PyTorch's order: input, forget, cell, output."""

    units: int
    form: Formulation

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T 2*units"]:
        layers = [Dense(4 * self.units, self.form, name=name) for name in ("forward", "backward")]
        forward, backward = apply_together(layers, x)
        recurrent = self.param("recurrent", _orthogonal_gates, self.units)
        projected = self.form.stored(jnp.stack([forward, backward[:, ::-1]]).transpose(2, 0, 1, 3))
        restarts = jnp.stack([is_first(segments), is_last(segments)[:, ::-1]]).transpose(2, 0, 1)
        # Pad the rows once here. Otherwise XLA pads them for the GPU's tensor cores in every iteration.
        spare = ((0, 0), (0, 0), (0, -len(x) % _ROW_MULTIPLE if not self.form.on_cpu else 0), (0, 0))
        states = _recur(
            jnp.pad(projected, spare), jnp.asarray(recurrent), jnp.pad(restarts[..., None], spare), self.form
        )
        states = states[:, :, : len(x)]
        return jnp.concatenate([states[:, 0], states[::-1, 1]], axis=-1).swapaxes(0, 1)


def _orthogonal_gates(key: Array, units: int) -> Float[Array, "2 U 4*U"]:
    blocks = jax.random.orthogonal(key, units, (2, 4))
    return blocks.transpose(0, 2, 1, 3).reshape(2, units, 4 * units)


def _update(gates: Float[Array, "*lead 4*U"], cell: Float[Array, "*lead U"]) -> tuple[Array, Array]:
    """Return the next hidden state and cell state."""
    admit, forget, candidate, emit = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    return jax.nn.sigmoid(emit) * jnp.tanh(cell), cell


def _scan(
    projected: Float[Array, "T 2 B 4*U"],
    recurrent: Float[Array, "2 U 4*U"],
    restarts: Bool[Array, "T 2 B 1"],
    form: Formulation,
    unroll: int = _UNROLL,
) -> tuple[Float[Array, "T 2 B U"], Float[Array, "T 2 B 4*U"], Float[Array, "T 2 B U"]]:
    """Return each token's hidden state, gates and previous cell state. XLA removes the outputs that are not used."""
    weights = form.stored(recurrent)

    def step(state: tuple[Array, Array], token: tuple[Array, Array]) -> tuple[tuple[Array, Array], tuple[Array, ...]]:
        (hidden, cell), (own, restart) = state, token
        gates = own + jnp.where(restart, 0, batched_matmul(hidden, weights, form))
        earlier = jnp.where(restart, 0, cell)
        hidden, cell = _update(gates, earlier)
        return (form.stored(hidden), cell), (form.stored(hidden), gates, earlier)

    zeros = jnp.zeros((*projected.shape[1:3], recurrent.shape[1]))
    states, gates, cells = jax.lax.scan(step, (form.stored(zeros), zeros), (projected, restarts), unroll=unroll)[1]
    return states.astype(jnp.float32), gates, cells


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _recur(projected: Array, recurrent: Array, restarts: Array, form: Formulation) -> Float[Array, "T 2 B U"]:
    # Prediction saves nothing for a backward pass, so an accelerator can unroll the loop twice as far.
    return _scan(projected, recurrent, restarts, form, _UNROLL * (2 if form.for_accelerator else 1))[0]


def _recur_forward(projected: Array, recurrent: Array, restarts: Array, form: Formulation) -> tuple[Array, tuple]:
    states, gates, cells = _scan(projected, recurrent, restarts, form)
    return states, (states, gates, cells, recurrent, restarts)


def _recur_backward(form: Formulation, saved: tuple, gradient: Array) -> tuple[Array, Array, None]:
    states, gates, cells, recurrent, restarts = saved
    flipped = form.stored(transposed(recurrent, form))

    def step(later: tuple[Array, Array], token: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        (of_gates, of_cell), (own, gate, cell, restart, is_cut) = later, token
        of_hidden = own + jnp.where(is_cut, 0, batched_matmul(of_gates, flipped, form))
        of_gates, of_cell = jax.vjp(_update, gate, cell)[1]((of_hidden, of_cell))
        return (form.stored(of_gates), jnp.where(restart, 0, of_cell)), form.stored(of_gates)

    zeros = (form.stored(jnp.zeros_like(gates[0])), jnp.zeros_like(cells[0]))
    tokens = (gradient, gates, cells, restarts, jnp.roll(restarts, -1, axis=0))
    of_gates = jax.lax.scan(step, zeros, tokens, reverse=True, unroll=_UNROLL)[1]
    previous = jnp.where(restarts, 0, jnp.concatenate([jnp.zeros_like(states[:1]), states[:-1]]))
    inputs, outputs = (each.swapaxes(0, 1).reshape(2, -1, each.shape[-1]) for each in (previous, of_gates))
    return of_gates, jnp.stack([matmul(transposed(inputs[way], form), outputs[way], form) for way in (0, 1)]), None


_recur.defvjp(_recur_forward, _recur_backward)
