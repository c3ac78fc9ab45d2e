"""Multi-head self-attention within each window."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.products import Dense, apply_together, batched_matmul

_WIDEST_CUDNN_HEAD = 128


class SelfAttention(nn.Module):
    heads: int
    form: Formulation
    use_bias: bool = True
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T D"]:
        rows, length, width = x.shape
        layers = [Dense(width, self.form, self.use_bias, name=name) for name in ("query", "key", "value")]
        query, key, value = (each.reshape(rows, length, self.heads, -1) for each in apply_together(layers, x))
        # Padding attends to padding, so no row of the softmax is empty.
        together = segments[:, None, :, None] == segments[:, None, None, :]
        if self._suits_cudnn(length, width // self.heads):
            query, key, value = map(self.form.stored, (query, key, value))
            mixed = jax.nn.dot_product_attention(query, key, value, mask=together, implementation="cudnn")
        else:
            query, key, value = (each.swapaxes(1, 2) for each in (query, key, value))
            scores = batched_matmul(query * (width // self.heads) ** -0.5, key.mT, self.form)
            weights = jax.nn.softmax(jnp.where(together, scores, -jnp.inf))
            self.sow("intermediates", "weights", weights)
            mixed = batched_matmul(dropout(self, weights, self.dropout), value, self.form).swapaxes(1, 2)
        return Dense(width, self.form, self.use_bias, name="output")(mixed.reshape(x.shape))

    def _suits_cudnn(self, length: int, head_width: int) -> bool:
        """Return whether cuDNN attention can be used. JAX's interface to it has no dropout, so dropout must be off."""
        fits = length % 2 == 0 and head_width % 8 == 0 and head_width <= _WIDEST_CUDNN_HEAD
        return self.form.has_cudnn_attention and fits and not self.has_rng("dropout")
