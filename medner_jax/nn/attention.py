"""Multi-head self-attention within each window."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.nn.dropout import dropout
from medner_jax.nn.products import Dense, batched_matmul


class SelfAttention(nn.Module):
    heads: int
    dtype: Any
    use_bias: bool = True
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: Float[Array, "B T D"], segments: Int[Array, "B T"]) -> Float[Array, "B T D"]:
        rows, length, width = x.shape

        def project(name: str) -> Float[Array, "B H T d"]:
            projected = Dense(width, self.dtype, self.use_bias, name=name)(x)
            return projected.reshape(rows, length, self.heads, -1).swapaxes(1, 2)

        query, key, value = project("query"), project("key"), project("value")
        scores = batched_matmul(query * (width // self.heads) ** -0.5, key.mT, self.dtype)
        # Padding attends to padding, so no row of the softmax is empty.
        together = segments[:, None, :, None] == segments[:, None, None, :]
        weights = jax.nn.softmax(jnp.where(together, scores, -jnp.inf))
        self.sow("intermediates", "weights", weights)
        mixed = batched_matmul(dropout(self, weights, self.dropout), value, self.dtype)
        return Dense(width, self.dtype, self.use_bias, name="output")(mixed.swapaxes(1, 2).reshape(x.shape))
