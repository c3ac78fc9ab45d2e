"""Dropout."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, UInt32


def dropout(module: nn.Module, x: Float[Array, "*shape"], rate: float) -> Float[Array, "*shape"]:
    """Apply dropout, but only if `apply` was given a "dropout" key. No layer then needs a training flag."""
    if rate == 0 or not module.has_rng("dropout"):
        return x
    kept = _random_bits(module.make_rng("dropout"), x.shape) >= np.uint32(rate * 2**32)
    return jnp.where(kept, x * (1 / (1 - rate)), 0)


def _random_bits(key: Array, shape: tuple[int, ...]) -> UInt32[Array, "*shape"]:
    """Return random bits, made by hashing each element's index and the key with MurmurHash3's finaliser.

    XLA fuses this into the operation that uses it. JAX's Threefry generator is not fused, and costs 7% of a CPU step.
    """
    first, second = jax.random.key_data(key)[:2]
    bits = (jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape) + first) * np.uint32(0x9E3779B1)
    bits = (bits ^ (bits >> 16) ^ second) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
