"""Dropout."""

import jax
import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float


def dropout(module: nn.Module, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """Active only when `apply` was given a "dropout" key, so that no layer needs a training flag."""
    if rate == 0 or not module.has_rng("dropout"):
        return x
    kept = jax.random.bernoulli(module.make_rng("dropout"), 1 - rate, x.shape)
    return jnp.where(kept, x / (1 - rate), 0)
