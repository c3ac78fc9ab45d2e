"""Decoders. Each owns its targets, its loss and its decoding; everything after it sees only spans."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Float, Int

from medner_jax.config import ModelConfig
from medner_jax.documents import Span, longest_first
from medner_jax.encoding.tags import BEGIN, END, INSIDE, SINGLE, tag_count, tags_of
from medner_jax.nn.crf import Chain, Transitions
from medner_jax.nn.segments import is_first, latest, shifted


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
        """The gold spans that this decoder can express at once."""
        return longest_first(gold)

    @nn.nowrap
    def targets(self, spans: Sequence[Span], length: int) -> Int[np.ndarray, " length"]:
        """What `loss` needs for each token of a window that holds these learnable spans."""
        return tags_of(spans, length, self.types)

    def loss(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T"]
    ) -> Float[Array, ""]:
        """The negative log-likelihood, summed over windows."""
        raise NotImplementedError

    def decode(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> ScoredSpans:
        """The entities of the best tags. A score is the probability of exactly that span and type."""
        raise NotImplementedError

    @nn.nowrap
    def _spans(
        self,
        tags: Int[Array, "B T"],
        segments: Int[Array, "B T"],
        log_marginal: Float[Array, "B T"],
        log_previous: Float[Array, "B T"],
    ) -> ScoredSpans:
        """Each well-formed entity, in the slot of its last token. A fragment lacks its B, its E or both."""
        kind, label = jnp.divmod(tags - 1, self.types)
        unfinished, continuing = (kind == BEGIN) | (kind == INSIDE), (kind == INSIDE) | (kind == END)
        linked = continuing & shifted(unfinished, 1) & (label == shifted(label, 1)) & ~is_first(segments)
        start = latest(~linked)
        begun = jnp.take_along_axis(kind, start, axis=1) == BEGIN
        whole = (segments != 0) & ((kind == SINGLE) | ((kind == END) & begun))
        if self.keeps_fragments:
            whole = (segments != 0) & (tags != 0) & ~(shifted(linked, -1) & (segments == shifted(segments, -1)))
        positions = jnp.arange(tags.shape[1])
        within = (start[..., None] < positions[None, None]) & (positions[None] <= positions[:, None])[None]
        score = jnp.exp(log_marginal + jnp.where(within, log_previous[:, None], 0).sum(-1))
        end = jnp.broadcast_to(positions + 1, tags.shape)
        return ScoredSpans(start, end, jnp.where(whole, label, -1), jnp.minimum(score, 1))


def cross_entropy(
    emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], tags: Int[Array, "B T"]
) -> Float[Array, ""]:
    """Summed over tokens."""
    gold = jnp.take_along_axis(jax.nn.log_softmax(emissions), tags[..., None], axis=-1)[..., 0]
    return -jnp.where(segments != 0, gold, 0).sum()


class SoftmaxDecoder(TagDecoder):
    """Tags each token by itself."""

    def loss(
        self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"], targets: Int[Array, "B T"]
    ) -> Float[Array, ""]:
        return cross_entropy(emissions, segments, targets)

    def decode(self, emissions: Float[Array, "B T K"], segments: Int[Array, "B T"]) -> ScoredSpans:
        best = jax.nn.log_softmax(emissions).max(axis=-1)
        return self._spans(emissions.argmax(axis=-1), segments, best, shifted(best, 1))


class CrfDecoder(TagDecoder):
    masked: bool = True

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
        return Chain(emissions, Transitions(*map(jnp.asarray, self.transitions)), segments, self.masked)


def make_decoder(config: ModelConfig, types: int) -> TagDecoder:
    if config.decoder == "softmax":
        return SoftmaxDecoder(types, config.fragments == "keep")
    return CrfDecoder(types, config.fragments == "keep", masked=config.decoder == "masked_crf")
