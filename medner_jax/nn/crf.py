"""A linear-chain CRF over packed rows, plain or masked (Wei et al., 2021).

The masked form has no penalty for large emissions to overcome: illegal moves never enter the recurrence.
In BIOES the closing tags (O, E, S) lead only to the opening tags (O, B, S), and B or I only to I or E of
the same type, so a step is one small matrix product and two elementwise sums.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from medner_jax.encoding.tags import legal_moves
from medner_jax.nn.products import EXACT
from medner_jax.nn.segments import is_first, is_last, shifted


class Transitions(NamedTuple):
    start: Float[Array, " K"]
    between: Float[Array, "K K"]
    """The row is the earlier tag."""
    end: Float[Array, " K"]


class _Semiring(NamedTuple):
    add: Callable[[Array, Array], Array]
    moving_by: Callable[[Array], Callable[[Array], Array]]
    """From a transition matrix, the function that takes scores one step. Their maximum must be 0."""


def _summing(matrix: Float[Array, "I O"]) -> Callable[[Array], Array]:
    top = jax.lax.stop_gradient(matrix.max(axis=0, keepdims=True))
    weights = jnp.exp(matrix - top)
    return lambda scores: top + jnp.log(jnp.maximum(jnp.dot(jnp.exp(scores), weights, precision=EXACT), 1e-30))


def _maximising(matrix: Float[Array, "I O"]) -> Callable[[Array], Array]:
    return lambda scores: (scores[:, :, None] + matrix[None]).max(axis=1)


_ALL_PATHS = _Semiring(jnp.logaddexp, _summing)
_BEST_PATH = _Semiring(jnp.maximum, _maximising)


class Chain(NamedTuple):
    """The distribution over tag sequences of every window in some rows."""

    emissions: Float[Array, "B T K"]
    transitions: Transitions
    segments: Int[Array, "B T"]
    masked: bool

    def log_partition(self) -> Float[Array, "B T"]:
        """Terms whose sum over a window is its log partition function. They are 0 outside windows."""
        return self._partition_terms(*self._forward(_ALL_PATHS))

    def path_score(self, tags: Int[Array, "B T"]) -> Float[Array, "B T"]:
        """Terms whose sum over a window is the score of these tags."""
        start, between, end = self.transitions
        arriving = jnp.where(is_first(self.segments), start[tags], between[shifted(tags, 1), tags])
        terms = _at(self.emissions, tags) + arriving + jnp.where(is_last(self.segments), end[tags], 0)
        return jnp.where(self.segments != 0, terms, 0)

    def best_path(self) -> Int[Array, "B T"]:
        """Viterbi. Scores are kept on the way out, and pointers found on the way back. O outside windows."""
        _, between, end = self._allowed()
        scores, _ = self._forward(_BEST_PATH)
        arriving = between.T

        def step(following: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
            score, last = token
            tag = (score + jnp.where(last[:, None], end[None], arriving[following])).argmax(axis=-1)
            return tag, tag

        tokens = (scores.swapaxes(0, 1), is_last(self.segments).T)
        _, tags = jax.lax.scan(step, jnp.zeros(len(scores), jnp.int32), tokens, reverse=True)
        return jnp.where(self.segments != 0, tags.T, 0)

    def path_factors(self, tags: Int[Array, "B T"]) -> tuple[Float[Array, "B T"], Float[Array, "B T"]]:
        """log P(tags[t]) and log P(tags[t - 1] | tags[t]), from which any stretch's probability follows."""

        def partition(emissions: Array) -> tuple[Array, tuple[Array, Array]]:
            chain = self._replace(emissions=emissions)
            scores, shifts = chain._forward(_ALL_PATHS)
            return chain._partition_terms(scores, shifts).sum(), (scores, shifts)

        marginals, (scores, shifts) = jax.grad(partition, has_aux=True)(self.emissions)
        reached = _at(scores, tags)
        step = self.transitions.between[shifted(tags, 1), tags] + _at(self.emissions, tags) - shifts
        return jnp.log(_at(marginals, tags)), shifted(reached, 1) + step - reached

    def _allowed(self) -> Transitions:
        if not self.masked:
            return self.transitions
        legal = legal_moves(self.emissions.shape[-1] // 4)
        return Transitions(
            *(jnp.where(ok, scores, -jnp.inf) for ok, scores in zip(legal, self.transitions, strict=True))
        )

    def _partition_terms(self, scores: Float[Array, "B T K"], shifts: Float[Array, "B T"]) -> Float[Array, "B T"]:
        ending = jax.nn.logsumexp(scores + self._allowed().end[None, None], axis=-1)
        return jnp.where(self.segments != 0, shifts, 0) + jnp.where(is_last(self.segments), ending, 0)

    def _forward(self, semiring: _Semiring) -> tuple[Float[Array, "B T K"], Float[Array, "B T"]]:
        """Each prefix's score by its last tag, less a shift at each token that keeps float32 exact enough."""
        moves = (self._allowed().start, self.transitions.between)
        stepper = partial(_legal_step if self.masked else _any_step, semiring=semiring)
        scores, shifts = _prefixes(self.emissions.swapaxes(0, 1), moves, is_first(self.segments).T, stepper)
        return scores.swapaxes(0, 1), shifts.T


def _arrivals(moves: tuple[Array, Array], stepper: Callable) -> tuple[Callable[[Array, Array], Array], Callable]:
    """From the scores at one token to those at the next, before its emissions; and the score to shift by."""
    start, between = moves
    advance, largest = stepper(between)
    return lambda previous, restart: jnp.where(restart[:, None], start[None], advance(previous)), largest


def _scan(
    emissions: Float[Array, "T B K"], moves: tuple[Array, Array], restarts: Bool[Array, "T B"], stepper: Callable
) -> tuple[Float[Array, "T B K"], Float[Array, "T B"]]:
    arrive, largest = _arrivals(moves, stepper)

    def step(previous: Array, token: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        emission, restart = token
        scores = emission + arrive(previous, restart)
        shift = jax.lax.stop_gradient(largest(scores))
        scores -= shift[:, None]
        return scores, (scores, shift)

    return jax.lax.scan(step, jnp.zeros_like(emissions[0]), (emissions, restarts))[1]


_prefixes = jax.custom_vjp(_scan, nondiff_argnums=(3,))


def _prefixes_forward(emissions: Array, moves: Any, restarts: Array, stepper: Callable) -> tuple[Any, Any]:
    found, pull_back = jax.vjp(partial(_scan, moves=moves, restarts=restarts, stepper=stepper), emissions)
    return found, (pull_back, found[0], moves, restarts)


def _prefixes_backward(stepper: Callable, saved: Any, gradient: Any) -> tuple[Array, Any, None]:
    """Takes the transitions' gradient for all tokens at once after the scan, not in several small sums at each step."""
    pull_back, scores, moves, restarts = saved
    (of_emissions,) = pull_back(gradient)
    tags = scores.shape[-1]
    previous = jnp.concatenate([jnp.zeros_like(scores[:1]), scores[:-1]]).reshape(-1, tags)
    _, to_moves = jax.vjp(lambda moves: _arrivals(moves, stepper)[0](previous, restarts.ravel()), moves)
    return of_emissions, to_moves(of_emissions.reshape(-1, tags))[0], None


_prefixes.defvjp(_prefixes_forward, _prefixes_backward)

_Step = tuple[Callable[[Array], Array], Callable[[Array], Array]]


def _any_step(between: Float[Array, "K K"], semiring: _Semiring) -> _Step:
    return semiring.moving_by(between), lambda scores: scores.max(axis=-1)


def _legal_step(between: Float[Array, "K K"], semiring: _Semiring) -> _Step:
    n = len(between) // 4
    opens, _, closes = legal_moves(n)
    reopen = semiring.moving_by(between[np.ix_(closes, opens)])
    begin, inside, inside_or_end = (
        np.arange(1, n + 1),
        np.arange(n + 1, 2 * n + 1),
        np.arange(n + 1, 3 * n + 1),
    )
    from_begin = between[np.tile(begin, 2), inside_or_end][None]
    from_inside = between[np.tile(inside, 2), inside_or_end][None]

    def closing(scores: Array) -> Array:
        return jnp.concatenate([scores[:, :1], scores[:, 2 * n + 1 :]], axis=-1)

    def advance(scores: Array) -> Array:
        opened = reopen(closing(scores))
        continued = semiring.add(
            jnp.tile(scores[:, 1 : n + 1], 2) + from_begin,
            jnp.tile(scores[:, n + 1 : 2 * n + 1], 2) + from_inside,
        )
        return jnp.concatenate([opened[:, : n + 1], continued, opened[:, n + 1 :]], axis=-1)

    return advance, lambda scores: closing(scores).max(axis=-1)


def _at(scores: Float[Array, "B T K"], tags: Int[Array, "B T"]) -> Float[Array, "B T"]:
    return jnp.take_along_axis(scores, tags[..., None], axis=-1)[..., 0]
