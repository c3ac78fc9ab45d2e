"""Dropout."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, UInt32


def dropout(module: nn.Module, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """Active only when `apply` was given a "dropout" key, so that no layer needs a training flag."""
    if rate == 0 or not module.has_rng("dropout"):
        return x
    kept = _random_bits(module.make_rng("dropout"), x.shape) >= np.uint32(rate * 2**32)
    return jnp.where(kept, x * (1 / (1 - rate)), 0)


def _random_bits(key: Array, shape: tuple[int, ...]) -> UInt32[Array, "*shape"]:
    """Each element's index, keyed and scrambled as MurmurHash3 ends.

    This fuses into the operation that uses it. Threefry does not, and took 7% of a step on a CPU.
    """
    first, second = jax.random.key_data(key)[:2]
    bits = (jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) + first) * np.uint32(0x9E3779B1)
    bits = (bits ^ (bits >> 16) ^ second) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
