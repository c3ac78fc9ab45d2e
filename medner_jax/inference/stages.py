"""The steps that follow the network. Each takes a batch of tagged consultations, and returns a changed one.

To add a step, write a class like these, and put it in the list in `building.py`. Stages never import JAX.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from medner_jax.clinical.assessor import Assessor, StatusLogProbs
from medner_jax.records import Entity
from medner_jax.records.consultations import Consultation
from medner_jax.terms.lexicon import Lexicon

_ASSESSED_AT_ONCE = 128  # Consultations. The rules' working data for this many stays in the processor's caches.


class TaggedConsultation(NamedTuple):
    turns: Consultation
    """The turns, with the entities that have been found so far."""
    given: Consultation
    """The same turns as the caller gave them, with any entities that they had."""
    status_log_probs: StatusLogProbs | None = None
    """Gives an entity's log probability of each status. None unless the model has learned statuses."""

    def with_turns(self, turns: Consultation) -> "TaggedConsultation":
        return TaggedConsultation(turns, self.given, self.status_log_probs)


class Stage(Protocol):
    @property
    def fingerprint(self) -> str:
        """A string that changes whenever the stage's results could change. It becomes part of a file name."""

    def __call__(self, batch: Sequence[TaggedConsultation]) -> list[TaggedConsultation]: ...


@dataclass(frozen=True)
class DictionaryStage:
    """Adds a dictionary's terms, and removes the entities that it forbids."""

    lexicon: Lexicon
    nested: bool

    @property
    def fingerprint(self) -> str:
        return str(self.lexicon.fingerprint)

    def __call__(self, batch: Sequence[TaggedConsultation]) -> list[TaggedConsultation]:
        merge, nested = self.lexicon.merge_matches, self.nested
        return [
            tagged.with_turns(
                [turn.with_entities(merge(turn.text, turn.entities, nested=nested)) for turn in tagged.turns]
            )
            for tagged in batch
        ]


@dataclass(frozen=True)
class StatusStage:
    """Gives each finding its status, subject, duration and concept."""

    assessor: Assessor
    is_learned: bool = False
    """Whether the model's learned status is used, rather than the rules alone."""
    checks_speakers: bool = True
    """Whether to refuse a dialogue in which the rules cannot tell who the doctor is."""

    @property
    def source(self) -> str:
        return "learned" if self.is_learned else "rules"

    @property
    def fingerprint(self) -> str:
        return f"{self.source}-{self.assessor.fingerprint}"

    def __call__(self, batch: Sequence[TaggedConsultation]) -> list[TaggedConsultation]:
        log_probs = [tagged.status_log_probs if self.is_learned else None for tagged in batch]
        turns, assessed = [tagged.turns for tagged in batch], []
        for first in range(0, len(batch), _ASSESSED_AT_ONCE):
            part = slice(first, first + _ASSESSED_AT_ONCE)
            assessed += self.assessor.many(turns[part], log_probs[part], checks_speakers=self.checks_speakers)
        return list(map(TaggedConsultation.with_turns, batch, assessed))


@dataclass(frozen=True)
class MinScoreStage:
    """Drops entities whose score is too low.

    It runs last, because the status rules may need such an entity to carry a cue (like a negation) along a list.
    """

    min_score: float
    is_default: bool = False
    """True if the minimum is the model's own, and not one that the user asked for."""

    @property
    def fingerprint(self) -> str:
        return str(self.min_score)

    def __call__(self, batch: Sequence[TaggedConsultation]) -> list[TaggedConsultation]:
        return [
            tagged.with_turns([turn.with_entities(filter(self._is_sure, turn.entities)) for turn in tagged.turns])
            for tagged in batch
        ]

    def _is_sure(self, entity: Entity) -> bool:
        return entity.score is None or entity.source == "dictionary" or entity.score >= self.min_score
