"""A linear-chain CRF over packed rows, plain or masked (Wei et al., 2021)."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from medner_jax.encoding.tags import legal_moves, mirrored_tags
from medner_jax.nn.recurrence import Recurrence
from medner_jax.nn.segments import is_first, is_last, shift_along_row
from medner_jax.nn.semirings import ALL_PATHS, BEST_PATH, Semiring, advancing, shift_of


class Transitions(NamedTuple):
    start: Float[Array, " K"]
    between: Float[Array, "K K"]
    """`between[i, j]` is the score of moving from tag i to tag j."""
    end: Float[Array, " K"]


class Chain(NamedTuple):
    """The CRF's distribution over tag sequences, for every window in a batch of rows."""

    emissions: Float[Array, "B T K"]
    transitions: Transitions
    segments: Int[Array, "B T"]
    masked: bool
    chunked: bool = False
    """Use the chunked recurrence, which has fewer sequential steps but more arithmetic. The results are the same."""

    def log_partition(self) -> Float[Array, "B T"]:
        """Return per-token terms that sum to each window's log partition function. They are 0 outside windows.

        Differentiate only sums over whole windows, because the gradient of a single term is not defined.
        """
        return _log_partition(*self)

    def path_score(self, tags: Int[Array, "B T"]) -> Float[Array, "B T"]:
        """Return per-token terms that sum to each window's score for these tags."""
        start, between, end = self.transitions
        arriving = jnp.where(is_first(self.segments), start[tags], between[shift_along_row(tags, 1), tags])
        terms = _at(self.emissions, tags) + arriving + jnp.where(is_last(self.segments), end[tags], 0)
        return jnp.where(self.segments != 0, terms, 0)

    def best_path(self) -> Int[Array, "B T"]:
        """Return the best tags by Viterbi decoding, with the tag O outside windows.

        The forward pass stores only scores. The backpointers are computed from them while tracing back.
        """
        _, between, end = self._legal_transitions()
        scores, _ = self._shifted_scores(self._arrivals(BEST_PATH))
        trace_back = _trace_back_by_doubling if self.chunked else _trace_back
        return jnp.where(self.segments != 0, trace_back(scores, between, end, is_last(self.segments)), 0)

    def path_factors(self, tags: Int[Array, "B T"]) -> tuple[Float[Array, "B T"], Float[Array, "B T"]]:
        """Return log P(tags[t]) and log P(tags[t - 1] | tags[t]), from which any span's probability can be computed."""
        arrivals, log_marginals = self._forward_backward()
        scores, _ = self._shifted_scores(arrivals)
        through_previous = (
            shift_along_row(_at(scores, tags), 1) + self.transitions.between[shift_along_row(tags, 1), tags]
        )
        return _at(log_marginals, tags), through_previous - _at(arrivals, tags)

    def _legal_transitions(self) -> Transitions:
        if not self.masked:
            return self.transitions
        legal = legal_moves(self.emissions.shape[-1] // 4)
        return Transitions(
            *(jnp.where(ok, scores, -jnp.inf) for ok, scores in zip(legal, self.transitions, strict=True))
        )

    def _arrivals(self, semiring: Semiring) -> Float[Array, "B T K"]:
        """Return each token's forward scores, without that token's emissions and minus all earlier shifts."""
        start, between, _ = self._legal_transitions()
        recurrence = Recurrence(start, between, semiring, self.masked)
        return (recurrence.by_chunk if self.chunked else recurrence.by_token)(self.emissions, is_first(self.segments))

    def _shifted_scores(self, arrivals: Float[Array, "B T K"]) -> tuple[Float[Array, "B T K"], Float[Array, "B T"]]:
        scores = arrivals + self.emissions
        shifts = shift_of(scores, self.masked)
        return scores - shifts, shifts[..., 0]

    def _partition_terms(self, arrivals: Float[Array, "B T K"]) -> Float[Array, "B T"]:
        scores, shifts = self._shifted_scores(arrivals)
        ending = jax.nn.logsumexp(scores + self._legal_transitions().end[None, None], axis=-1)
        return jnp.where(self.segments != 0, shifts, 0) + jnp.where(is_last(self.segments), ending, 0)

    def _forward_backward(self) -> tuple[Float[Array, "B T K"], Float[Array, "B T K"]]:
        """Run the forward-backward algorithm. Return the forward scores (`_arrivals`) and each tag's log marginal.

        A chain that is reversed, with B and E swapped, is also a valid chain, so one loop runs both directions.
        """
        mirror, (start, between, end) = mirrored_tags(self.emissions.shape[-1] // 4), self.transitions
        mirrored = Transitions(end[mirror], between.T[np.ix_(mirror, mirror)], start[mirror])
        leftwards = (self.emissions[:, ::-1, mirror], mirrored, self.segments[:, ::-1])
        both = jax.tree.map(lambda *ways: jnp.stack(ways), self[:3], leftwards)
        one_way = partial(Chain, masked=self.masked, chunked=self.chunked)
        arrivals, departures = jax.vmap(lambda way: one_way(*way)._arrivals(ALL_PATHS))(both)
        return arrivals, jax.nn.log_softmax(arrivals + self.emissions + departures[:, ::-1, mirror])


@partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _log_partition(
    emissions: Array, transitions: Transitions, segments: Array, masked: bool, chunked: bool
) -> Float[Array, "B T"]:
    chain = Chain(emissions, transitions, segments, masked, chunked)
    return chain._partition_terms(chain._arrivals(ALL_PATHS))


def _partition_forward(
    emissions: Array, transitions: Transitions, segments: Array, masked: bool, chunked: bool
) -> tuple[Array, tuple]:
    chain = Chain(emissions, transitions, segments, masked, chunked)
    arrivals, log_marginals = chain._forward_backward()
    scores, _ = chain._shifted_scores(arrivals)
    return chain._partition_terms(arrivals), (scores, log_marginals, transitions.between, segments)


def _partition_backward(masked: bool, chunked: bool, saved: tuple, gradient: Array) -> tuple[Array, Transitions, None]:
    """Return the gradient of the log partition function, which is the marginals.

    The transitions' marginals come from differentiating one step of the recurrence, for all tokens at once.
    """
    scores, log_marginals, between, segments = saved
    of_emissions = jnp.where(segments[..., None] != 0, gradient[..., None] * jnp.exp(log_marginals), 0)
    first, last, tags = is_first(segments)[..., None], is_last(segments)[..., None], len(between)
    previous = shift_along_row(scores, 1).reshape(-1, tags)
    _, pull_back = jax.vjp(lambda moves: advancing(moves, ALL_PATHS, masked)(previous), between)
    (of_between,) = pull_back(jnp.where(first, 0, of_emissions).reshape(-1, tags))
    of_start, of_end = (jnp.where(edge, of_emissions, 0).sum(axis=(0, 1)) for edge in (first, last))
    return of_emissions, Transitions(of_start, of_between, of_end), None


_log_partition.defvjp(_partition_forward, _partition_backward)


def _trace_back(
    scores: Float[Array, "B T K"], between: Float[Array, "K K"], end: Float[Array, " K"], last: Bool[Array, "B T"]
) -> Int[Array, "B T"]:
    def step(following: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
        score, ends = token
        tag = (score + jnp.where(ends[:, None], end[None], between.T[following])).argmax(axis=-1)
        return tag, tag

    return jax.lax.scan(step, jnp.zeros(len(scores), jnp.int32), (scores.swapaxes(0, 1), last.T), reverse=True)[1].T


def _trace_back_by_doubling(
    scores: Float[Array, "B T K"], between: Float[Array, "K K"], end: Float[Array, " K"], last: Bool[Array, "B T"]
) -> Int[Array, "B T"]:
    """Trace the Viterbi path back in a logarithmic number of steps, by pointer doubling.

    `best[:, t, j]` is the tag of token t if token t + d has tag j, and the distance d doubles at each step. A window's
    last tag does not depend on later tokens, so once t + d is past it, every j gives the same answer.
    """
    length = scores.shape[1]
    onwards = jnp.where(last[..., None, None], end[None, None, None], between.T[None, None])
    best = (scores[:, :, None] + onwards).argmax(axis=-1)

    def double(level: Array, best: Array) -> Array:
        later = best[:, jnp.minimum(jnp.arange(length) + (1 << level), length - 1)]
        return jnp.take_along_axis(best, later, axis=-1, mode="promise_in_bounds")

    return jax.lax.fori_loop(0, (length - 1).bit_length(), double, best, unroll=True)[..., 0]


def _at(scores: Float[Array, "B T K"], tags: Int[Array, "B T"]) -> Float[Array, "B T"]:
    return jnp.take_along_axis(scores, tags[..., None], axis=-1)[..., 0]
