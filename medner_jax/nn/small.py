"""A small encoder: character embeddings followed by residual gated convolutions, at 1/70 of BERT-base's cost."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from medner_jax.encoding.packing import Rows
from medner_jax.nn.bert import Architecture
from medner_jax.nn.context import Convolution
from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import PLAIN, Formulation

_KERNEL_WIDTH = 3


def small_architecture(vocab_size: int, width: int, dilations: tuple[int, ...]) -> Architecture:
    return Architecture(
        vocab_size=vocab_size,
        hidden_size=width,
        num_hidden_layers=len(dilations),
        num_attention_heads=width // 64 if width % 64 == 0 else 1,  # Used only by the head's attention.
        dilations=dilations,
    )


class SmallEncoder(nn.Module):
    vocab_size: int
    width: int
    dilations: tuple[int, ...]
    form: Formulation = PLAIN
    dropout: float = 0.0

    @nn.compact
    def __call__(self, rows: Rows, added: Float[Array, "B T D"] | None = None) -> Float[Array, "B T D"]:
        segments = jnp.asarray(rows.segments)
        x = nn.Embed(self.vocab_size, self.width, name="characters")(jnp.asarray(rows.ids))
        x = dropout(self, x if added is None else x + added, self.dropout)
        for index, dilation in enumerate(self.dilations):
            convolution = Convolution(2 * self.width, _KERNEL_WIDTH, self.form, dilation, name=f"conv_{index}")
            value, gate = jnp.split(convolution(nn.LayerNorm(name=f"norm_{index}")(x), segments), 2, axis=-1)
            x += dropout(self, value * jax.nn.sigmoid(gate), self.dropout)
        return nn.LayerNorm(name="norm")(x) if self.dilations else x  # With no layers, these are static vectors.
