"""The CRF's forward recurrence, computed token by token, or in chunks to take far fewer sequential steps.

The chunked form replaces one long loop with three short ones. Each has a single shape, so they compile quickly:

1. All chunks run at once, from every tag that could come before them. That gives each chunk a transfer matrix.
2. The matrices carry the true scores from one chunk to the next.
3. All chunks run at once again, now from their true scores.

Scores stay in log space, and loops 1 and 3 use the same step as the token-by-token scan, so nothing can underflow.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from medner_jax.nn.semirings import Semiring, advancing, shift_of

_UNROLL = 4  # Without unrolling, the loop over chunks would launch more kernels for its overhead than for its work.


class Recurrence(NamedTuple):
    start: Float[Array, " K"]
    between: Float[Array, "K K"]
    """Forbidden transitions score minus infinity, here and in `start`."""
    semiring: Semiring
    masked: bool

    def by_token(
        self,
        emissions: Float[Array, "B T K"],
        restarts: Bool[Array, "B T"],
        entering: Float[Array, "B K"] | None = None,
    ) -> Float[Array, "B T K"]:
        """Return the score of arriving at each tag of each token, computed from the previous token's shifted scores."""
        advance = advancing(self.between, self.semiring, self.masked)

        def step(previous: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
            emission, restart = token
            arrivals = jnp.where(restart[:, None], self.start[None], advance(previous))
            scores = arrivals + emission
            return scores - shift_of(scores, self.masked), arrivals

        entering = jnp.zeros_like(emissions[:, 0]) if entering is None else entering
        return jax.lax.scan(step, entering, (emissions.swapaxes(0, 1), restarts.T))[1].swapaxes(0, 1)

    def by_chunk(self, emissions: Float[Array, "B T K"], restarts: Bool[Array, "B T"]) -> Float[Array, "B T K"]:
        """Return the same arrival scores as `by_token`, but process all the chunks of a row in parallel."""
        rows, length, tags = emissions.shape
        # A step within a chunk needs several times as many kernels as a step between chunks. This size balances them.
        size = math.ceil(math.sqrt(length / 8))
        spare = -length % size
        emissions = jnp.pad(emissions, ((0, 0), (0, spare), (0, 0))).reshape(-1, size, tags)
        restarts = jnp.pad(restarts, ((0, 0), (0, spare))).reshape(-1, size)
        transfers, offsets = self._transfers(emissions, restarts)
        entering = self._entry_scores(transfers.reshape(rows, -1, tags, tags), offsets.reshape(rows, -1, tags, 1))
        return self.by_token(emissions, restarts, entering.reshape(-1, tags)).reshape(rows, -1, tags)[:, :length]

    def _transfers(
        self, emissions: Float[Array, "chunks size K"], restarts: Bool[Array, "chunks size"]
    ) -> tuple[Float[Array, "chunks K K"], Float[Array, "chunks K 1"]]:
        """Return the shifted scores of each chunk's last token and the sum of its shifts, for each preceding tag."""
        chunks, _, tags = emissions.shape
        advance = advancing(self.between, self.semiring, self.masked)

        def emit(arrivals: Array, offsets: Array, emission: Array, restart: Array) -> tuple[Array, Array]:
            restart = restart[:, None, None]
            scores = jnp.where(restart, self.start[None, None], arrivals) + emission[:, None]
            shifts = shift_of(scores, self.masked)
            # Only differences between the sums matter. Reset them at a new window, so its neighbours cannot affect it.
            return scores - shifts, jnp.where(restart, 0, offsets + (shifts - shifts[:, :1]))

        def step(state: tuple[Array, Array], token: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
            scores, offsets = state
            return emit(advance(scores.reshape(-1, tags)).reshape(scores.shape), offsets, *token), None

        first = emit(self.between[None], jnp.zeros((chunks, tags, 1)), emissions[:, 0], restarts[:, 0])
        return jax.lax.scan(step, first, (emissions[:, 1:].swapaxes(0, 1), restarts[:, 1:].T))[0]

    def _entry_scores(
        self, transfers: Float[Array, "B chunks K K"], offsets: Float[Array, "B chunks K 1"]
    ) -> Float[Array, "B chunks K"]:
        """Return the shifted scores of the token before each chunk."""

        def step(entering: Array, chunk: Array) -> tuple[Array, Array]:
            weights = entering[..., None] + offsets[:, chunk]
            weights -= weights.max(axis=1, keepdims=True)
            return self.semiring.total(weights + transfers[:, chunk], axis=1), entering

        chunks = jnp.arange(transfers.shape[1], dtype=jnp.uint32)
        entering = jax.lax.scan(step, jnp.zeros_like(transfers[:, 0, 0]), chunks, unroll=_UNROLL)[1].swapaxes(0, 1)
        return entering - shift_of(entering, self.masked)
