"""Where windows begin and end in packed rows. Segment 0 is outside every window."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Shaped


def shift_along_row(x: Shaped[Array, "B T ..."], by: int) -> Shaped[Array, "B T ..."]:
    """Shift along the row, so that `result[:, t] == x[:, t - by]`, and fill with zeros.

    Values do cross the boundaries between segments, so the caller must mask them.
    """
    padding = [(0, 0, 0), (by, -by, 0), *[(0, 0, 0)] * (x.ndim - 2)]
    return jax.lax.pad(x, jnp.zeros_like(x, shape=()), padding)


def is_first(segments: Int[Array, "B T"]) -> Bool[Array, "B T"]:
    return (segments != 0) & (segments != shift_along_row(segments, 1))


def is_last(segments: Int[Array, "B T"]) -> Bool[Array, "B T"]:
    return (segments != 0) & (segments != shift_along_row(segments, -1))


def latest(marked: Bool[Array, "B T"]) -> Int[Array, "B T"]:
    """Return, for each token, the nearest marked position at or before it."""
    return jax.lax.cummax(jnp.where(marked, jnp.arange(marked.shape[1])[None], 0), axis=1)


def soonest(marked: Bool[Array, "B T"]) -> Int[Array, "B T"]:
    """Return, for each token, the nearest marked position at or after it."""
    return marked.shape[1] - 1 - latest(marked[:, ::-1])[:, ::-1]
