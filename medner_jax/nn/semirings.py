"""One step of the CRF's recurrence, for the forward algorithm (all paths) or for Viterbi (the best path).

The masked CRF leaves illegal transitions out of the recurrence. It does not use a penalty, which large emissions could
overcome. In BIOES the closing tags (O, E, S) lead only to the opening tags (O, B, S), and B or I lead only to I or E of
the same type. So a masked step is one small matrix product and two elementwise sums.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from medner_jax.encoding.tags import legal_moves
from medner_jax.nn.products import EXACT


class Semiring(NamedTuple):
    add: Callable[[Array, Array], Array]
    moving_by: Callable[[Array], Callable[[Array], Array]]
    """Takes a transition matrix, and returns a function that advances scores one step. Their maximum must be 0."""

    def total(self, scores: Array, axis: int) -> Array:
        """Reduce along an axis with `add`, in one kernel."""
        return jax.lax.reduce(scores, -np.float32(np.inf), self.add, (axis,))


def _make_sum_step(matrix: Float[Array, "I O"]) -> Callable[[Array], Array]:
    top = jax.lax.stop_gradient(matrix.max(axis=0, keepdims=True))
    weights = jnp.exp(matrix - top)
    return lambda scores: top + jnp.log(jnp.maximum(jnp.dot(jnp.exp(scores), weights, precision=EXACT), 1e-30))


def _make_max_step(matrix: Float[Array, "I O"]) -> Callable[[Array], Array]:
    return lambda scores: (scores[:, :, None] + matrix[None]).max(axis=1)


ALL_PATHS = Semiring(jnp.logaddexp, _make_sum_step)
BEST_PATH = Semiring(jnp.maximum, _make_max_step)


def shift_of(scores: Float[Array, "*lead K"], masked: bool) -> Float[Array, "*lead 1"]:
    """Return the value to subtract from the scores before each step, so that they stay accurate in float32.

    It is the largest score that enters the matrix product. In the masked CRF, only closing tags enter it.
    """
    if masked:
        closes = legal_moves(scores.shape[-1] // 4)[2]
        scores = jnp.where(np.broadcast_to(closes, (1,) * (scores.ndim - 1) + closes.shape), scores, -jnp.inf)
    return scores.max(axis=-1, keepdims=True)


def advancing(
    between: Float[Array, "K K"], semiring: Semiring, masked: bool
) -> Callable[[Float[Array, "N K"]], Float[Array, "N K"]]:
    """Return a function that maps one token's shifted scores to the next token's scores, before its emissions."""
    if not masked:
        return semiring.moving_by(between)
    n = len(between) // 4
    opens, _, closes = legal_moves(n)
    reopen = semiring.moving_by(between[np.ix_(closes, opens)])
    begin, inside, inside_or_end = np.arange(1, n + 1), np.arange(n + 1, 2 * n + 1), np.arange(n + 1, 3 * n + 1)
    from_begin = between[np.tile(begin, 2), inside_or_end][None]
    from_inside = between[np.tile(inside, 2), inside_or_end][None]

    def advance(scores: Array) -> Array:
        opened = reopen(jnp.concatenate([scores[:, :1], scores[:, 2 * n + 1 :]], axis=-1))
        continued = semiring.add(
            jnp.tile(scores[:, 1 : n + 1], 2) + from_begin,
            jnp.tile(scores[:, n + 1 : 2 * n + 1], 2) + from_inside,
        )
        return jnp.concatenate([opened[:, : n + 1], continued, opened[:, n + 1 :]], axis=-1)

    return advance
