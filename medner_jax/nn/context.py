"""Layers for the main paper's local context (convolutions) and global context (a gate on the BiLSTM)."""

from typing import Literal

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.nn.formulation import Formulation
from medner_jax.nn.products import Dense, apply_together
from medner_jax.nn.segments import is_first, is_last, latest, shift_along_row, soonest


class Convolution(nn.Module):
    """A convolution that keeps the length and pads each window with zeros. It is computed as one matrix product."""

    features: int
    width: int
    form: Formulation
    dilation: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T F"]:
        reach = self.width // 2 * self.dilation
        taps = [
            jnp.where((shift_along_row(segments, by) == segments)[..., None], shift_along_row(x, by), 0)
            for by in range(reach, -reach - 1, -self.dilation)
        ]
        return Dense(self.features, self.form, name="taps")(jnp.concatenate(taps, axis=-1))


class GlobalGate(nn.Module):
    """A gate that mixes each BiLSTM state with the sentence vector, which is the final state of both directions.

    "concat" follows the main paper's equations. "sum" follows the code of Xu et al. (2023), which also puts the
    backward state first.
    """

    combine: Literal["concat", "sum"]
    form: Formulation

    @nn.compact
    def __call__(self, states: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T _"]:
        forward, backward = jnp.split(states, 2, axis=-1)
        finals = [
            jnp.take_along_axis(forward, soonest(is_last(segments))[..., None], axis=1),
            jnp.take_along_axis(backward, latest(is_first(segments))[..., None], axis=1),
        ]
        sentence = jnp.concatenate(finals if self.combine == "concat" else finals[::-1], axis=-1)
        both = jnp.concatenate([sentence, states], axis=-1)
        layers = [Dense(states.shape[-1], self.form, name=name) for name in ("sentence", "state")]
        sentence_gate, state_gate = map(jax.nn.sigmoid, apply_together(layers, both))
        self.sow("intermediates", "gates", (sentence_gate, state_gate))
        if self.combine == "sum":
            return sentence_gate * sentence + state_gate * states
        return jnp.concatenate([sentence_gate * sentence, state_gate * states], axis=-1)
