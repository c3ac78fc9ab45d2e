"""Gated context awareness (Yan et al., 2025), following the paper's text. docs/papers.md says how we interpret it."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.nn.attention import SelfAttention
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.lstm import BiLSTM
from medner_jax.nn.products import Dense, batched_matmul
from medner_jax.nn.segments import is_first

ATTENTION_HEADS = 8


class Rnn(nn.Module):
    """A plain left-to-right tanh RNN, whose state is reset at the start of each window."""

    form: Formulation

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T D"]:
        width = x.shape[-1]
        projected = Dense(width, self.form, name="input")(x)
        recurrent = self.param("recurrent", nn.initializers.orthogonal(), (width, width))

        def step(state: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
            own, restart = token
            state = jnp.tanh(own + batched_matmul(jnp.where(restart[:, None], 0, state), recurrent, self.form))
            return state, state

        tokens = (projected.swapaxes(0, 1), is_first(segments).T)
        return jax.lax.scan(step, jnp.zeros_like(projected[:, 0]), tokens)[1].swapaxes(0, 1)


class GatedContext(nn.Module):
    """BiLSTM → character RNN → phrase RNN → gate → attention → gate."""

    units: int
    attention: bool
    form: Formulation

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T 2*units"]:
        states = BiLSTM(self.units, self.form, name="bilstm")(x, segments)
        characters = Rnn(self.form, name="characters")(states, segments)
        mixed = self._mix_with_gate(characters, Rnn(self.form, name="phrases")(characters, segments), "phrase_gate")
        if not self.attention:
            return mixed
        sentence = SelfAttention(ATTENTION_HEADS, self.form, name="attention")(mixed, segments)
        return self._mix_with_gate(mixed, sentence, "sentence_gate")

    def _mix_with_gate(
        self, near: Float[Array, "B T D"], far: Float[Array, "B T D"], name: str
    ) -> Float[Array, "B T D"]:
        gate = jax.nn.sigmoid(Dense(near.shape[-1], self.form, name=name)(jnp.concatenate([near, far], axis=-1)))
        return gate * near + (1 - gate) * far
