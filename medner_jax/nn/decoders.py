"""The decoders. Each defines its own targets, loss and decoding, so later code sees only spans."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.config import ModelConfig
from medner_jax.encoding.tags import BEGIN, END, INSIDE, SINGLE, tag_count, tags_of
from medner_jax.nn.crf import Chain, Transitions
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.segments import is_first, latest, shift_along_row
from medner_jax.records import Span, keep_longest


class ScoredSpans(NamedTuple):
    """S slots for spans in each row, which may overlap. A slot whose label is -1 is empty."""

    start: Int[Array, "B S"]
    end: Int[Array, "B S"]
    label: Int[Array, "B S"]
    score: Float[Array, "B S"]


class TagDecoder(nn.Module):
    """A decoder that gives each token one BIOES tag."""

    types: int
    keeps_fragments: bool = False

    @property
    def scores_per_token(self) -> int:
        return tag_count(self.types)

    @nn.nowrap
    def learnable(self, gold: Sequence[Span]) -> list[Span]:
        """Return the gold spans that this decoder can represent together.

        Of overlapping spans, it keeps the longest.
        """
        return keep_longest(gold)

    @nn.nowrap
    def targets(self, spans: Sequence[Span], length: int) -> Int[np.ndarray, " length"]:
        """Return the per-token targets that `loss` needs, for a window that holds these learnable spans."""
        return tags_of(spans, length, self.types)

    def loss(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T"]
    ) -> Float[Array, ""]:
        """Return the negative log-likelihood, summed over windows."""
        raise NotImplementedError

    def cross_entropy(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T"]
    ) -> Float[Array, ""]:
        """Return the token-level cross-entropy, which ignores transitions, summed over tokens."""
        gold = jnp.take_along_axis(jax.nn.log_softmax(emissions), targets[..., None], axis=-1)[..., 0]
        return -jnp.where(segments != 0, gold, 0).sum()

    def decode(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> ScoredSpans:
        """Return the entities in the best tag sequence. A score is the probability of exactly that span and type."""
        raise NotImplementedError

    @nn.nowrap
    def _spans(
        self,
        tags: Int[Array, "B T"],
        segments: Int[Array, "B T"],
        log_marginal: Float[Array, "B T"],
        log_previous: Float[Array, "B T"],
    ) -> ScoredSpans:
        """Convert tags to scored spans, and put each span in the slot of its last token.

        A fragment is an entity that lacks its B tag, its E tag or both. It is dropped unless `keeps_fragments` is set.
        """
        kind, label = jnp.divmod(tags - 1, self.types)
        unfinished, continuing = (kind == BEGIN) | (kind == INSIDE), (kind == INSIDE) | (kind == END)
        linked = (
            continuing & shift_along_row(unfinished, 1) & (label == shift_along_row(label, 1)) & ~is_first(segments)
        )
        start = latest(~linked)
        begun = jnp.take_along_axis(kind, start, axis=1) == BEGIN
        whole = (segments != 0) & ((kind == SINGLE) | ((kind == END) & begun))
        if self.keeps_fragments:
            whole = (
                (segments != 0)
                & (tags != 0)
                & ~(shift_along_row(linked, -1) & (segments == shift_along_row(segments, -1)))
            )
        positions = jnp.arange(tags.shape[1])
        within = (start[..., None] < positions[None, None]) & (positions[None] <= positions[:, None])[None]
        score = jnp.exp(log_marginal + jnp.where(within, log_previous[:, None], 0).sum(-1))
        end = jnp.broadcast_to(positions + 1, tags.shape)
        return ScoredSpans(start, end, jnp.where(whole, label, -1), jnp.minimum(score, 1))


class SoftmaxDecoder(TagDecoder):
    """A decoder that tags each token independently."""

    def loss(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T"]
    ) -> Float[Array, ""]:
        return self.cross_entropy(emissions, segments, targets)

    def decode(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> ScoredSpans:
        best = jax.nn.log_softmax(emissions).max(axis=-1)
        return self._spans(emissions.argmax(axis=-1), segments, best, shift_along_row(best, 1))


class CrfDecoder(TagDecoder):
    masked: bool = True
    form: Formulation = PLAIN

    def setup(self) -> None:
        tags = tag_count(self.types)
        self.transitions = Transitions(
            self.param("start", nn.initializers.zeros, (tags,)),
            self.param("between", nn.initializers.truncated_normal(0.02), (tags, tags)),
            self.param("end", nn.initializers.zeros, (tags,)),
        )

    def loss(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T"]
    ) -> Float[Array, ""]:
        chain = self._chain(emissions, segments)
        return (chain.log_partition() - chain.path_score(targets)).sum()

    def decode(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> ScoredSpans:
        chain = self._chain(emissions, segments)
        tags = chain.best_path()
        return self._spans(tags, segments, *chain.path_factors(tags))

    def _chain(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> Chain:
        chunked = self.form.chunks_crf(rows=len(emissions), tags=emissions.shape[-1])
        return Chain(emissions, Transitions(*map(jnp.asarray, self.transitions)), segments, self.masked, chunked)


class NestedDecoder(CrfDecoder):
    """A masked CRF for each level of nesting. The levels share transitions, and run as extra rows of the batch."""

    depth: int = 3

    @property
    def scores_per_token(self) -> int:
        return self.depth * tag_count(self.types)

    @nn.nowrap
    def learnable(self, gold: Sequence[Span]) -> list[Span]:
        return sorted(span for level in self._levels(gold) for span in level)

    @nn.nowrap
    def targets(self, spans: Sequence[Span], length: int) -> Int[np.ndarray, "length depth"]:
        return np.stack([tags_of(level, length, self.types) for level in self._levels(spans)], axis=-1)

    def loss(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T depth"]
    ) -> Float[Array, ""]:
        return super().loss(*self._as_rows(emissions, segments), targets.mT.reshape(-1, segments.shape[1]))

    def cross_entropy(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T depth"]
    ) -> Float[Array, ""]:
        return super().cross_entropy(*self._as_rows(emissions, segments), targets.mT.reshape(-1, segments.shape[1]))

    def decode(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> ScoredSpans:
        """Return the entities of all levels, without duplicates.

        If several levels find the same entity, its score is the probability that at least one of them contains it.
        """
        rows, length = segments.shape
        found = super().decode(*self._as_rows(emissions, segments))
        start, end, label, score = (array.reshape(rows, self.depth, length) for array in found)
        same = (start[:, :, None] == start[:, None]) & (label[:, :, None] == label[:, None])
        repeated = (same & np.tri(self.depth, k=-1, dtype=bool)[None, :, :, None]).any(axis=2)
        score = 1 - jnp.where(same, 1 - score[:, None], 1).prod(axis=2)
        return ScoredSpans(*(array.reshape(rows, -1) for array in (start, end, jnp.where(repeated, -1, label), score)))

    @nn.nowrap
    def _levels(self, spans: Sequence[Span]) -> list[list[Span]]:
        """Assign spans to nesting levels, shortest first, each to the lowest level where it overlaps no other span.

        In this way a span's level does not depend on the longer spans that contain it.
        """
        levels: list[list[Span]] = [[] for _ in range(self.depth)]
        taken: list[set[int]] = [set() for _ in levels]
        for span in sorted(set(spans), key=lambda span: (span.end - span.start, span)):
            places = range(span.start, span.end)
            for level, used in zip(levels, taken, strict=True):
                if used.isdisjoint(places):
                    level.append(span)
                    used.update(places)
                    break
        return levels

    @nn.nowrap
    def _as_rows(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]
    ) -> tuple[Float[Array, "B*depth T tags"], Int[Array, "B*depth T"]]:
        rows, length = segments.shape
        by_level = emissions.reshape(rows, length, self.depth, -1).swapaxes(1, 2)
        return by_level.reshape(rows * self.depth, length, -1), jnp.repeat(segments, self.depth, axis=0)


def make_decoder(config: ModelConfig, types: int, form: Formulation = PLAIN) -> TagDecoder:
    if config.nests:
        return NestedDecoder(types, form=form, depth=config.depth)
    if config.decoder == "softmax":
        return SoftmaxDecoder(types, config.fragments == "keep")
    return CrfDecoder(types, config.fragments == "keep", masked=config.decoder == "masked_crf", form=form)
