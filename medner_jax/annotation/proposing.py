"""Pre-annotation for review. Human labels have the highest priority, then rules, the dictionary and the model."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from medner_jax.annotation.patterns import Patterns
from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.knowledge import findings_among
from medner_jax.config import StatusConfig
from medner_jax.errors import MednerError
from medner_jax.inference import Recognizer
from medner_jax.inference.stages import MinScoreStage, Stage, StatusStage, TaggedConsultation
from medner_jax.records import Document, Entity, independent_units, merge_by_priority
from medner_jax.records.consultations import Consultation, process_documents
from medner_jax.records.review import MACHINE_SOURCES, certainty, is_machine_made, is_unreviewed
from medner_jax.terms.lexicon import Lexicon


class Proposer:
    def __init__(
        self,
        lexicon: Lexicon | None = None,
        patterns: Patterns | None = None,
        recognizer: Recognizer | None = None,
        status: StatusConfig | None = None,
    ) -> None:
        if not (lexicon or patterns or recognizer):
            raise MednerError("There is nothing to label with. Give a --dictionary, --rules or a --model.")
        self._lexicon, self._patterns, self._recognizer = lexicon, patterns, recognizer
        self.labels = sorted({label for part in (lexicon, patterns, recognizer) if part for label in part.labels})
        status = status or StatusConfig()
        findings = status.findings_among(self.labels) or findings_among(
            self.labels, recognizer.findings if recognizer else ()
        )
        self.findings = () if status.source == "none" else findings
        self._assessor = Assessor(self.findings, status.rules, status.synonyms)

    def __call__(self, documents: Sequence[Document]) -> Iterator[Document]:
        """Yield each document with proposed entities. Earlier machine labels are dropped, and human labels are kept."""
        given = [_with_human_labels(self._assessor.with_known_speakers(document)) for document in documents]
        for document, own, proposed in zip(
            documents, given, process_documents(given, self._label_consultations), strict=True
        ):
            added = list(filter(is_machine_made, proposed.entities))
            is_open = bool(added) or is_unreviewed(document) or not document.annotated
            yield own.with_entities([*own.entities, *added], by_machine=is_open)

    def _label_consultations(self, consultations: Iterable[Consultation]) -> Iterator[Consultation]:
        if not (model := self._recognizer):
            merge = _MergeStage(self._lexicon, self._patterns, nested=False).merge
            return self._assessor.all(
                [turn.with_entities(merge(turn, ())) for turn in turns] for turns in consultations
            )
        status, minimum = model.find_stage(StatusStage), model.find_stage(MinScoreStage)
        stages: list[Stage] = [
            _MergeStage(self._lexicon, self._patterns, model.forward.nests),
            StatusStage(self._assessor, is_learned=bool(status and status.is_learned)),
        ]
        # The model's default minimum score is not applied, because low-confidence entities need review the most.
        stages += [minimum] if minimum and not minimum.is_default else []
        return model.with_stages(stages).predict_consultations(consultations)


@dataclasses.dataclass(frozen=True)
class _MergeStage:
    """Merges the entities from all sources. On overlap, human labels win, then rules, the dictionary and the model."""

    lexicon: Lexicon | None
    patterns: Patterns | None
    nested: bool
    fingerprint = "proposals"

    def __call__(self, batch: Sequence[TaggedConsultation]) -> list[TaggedConsultation]:
        return [
            tagged.with_turns(
                [
                    turn.with_entities(self.merge(given, turn.entities))
                    for given, turn in zip(tagged.given, tagged.turns, strict=True)
                ]
            )
            for tagged in batch
        ]

    def merge(self, given: Document, predicted: Sequence[Entity]) -> list[Entity]:
        found = [dataclasses.replace(entity, source="model") for entity in predicted]
        ahead = merge_by_priority(given.entities, self.patterns(given.text) if self.patterns else [])
        if self.lexicon:
            return self.lexicon.merge_matches(given.text, found, ahead, nested=self.nested)
        return merge_by_priority(ahead, found, last_nests=self.nested)


def _with_human_labels(document: Document) -> Document:
    """Drop the machine-made entities, and give the source "human" to those that have no source.

    In a text that awaits review, as doccano returns it, the author of such a span is unknown, so its source stays None.
    """
    own = (entity for entity in document.entities if not is_machine_made(entity))
    source = None if document.awaits_review else "human"
    return document.with_entities(dataclasses.replace(e, source=e.source or source) for e in own)


def order_least_sure_first(documents: Sequence[Document]) -> list[int]:
    """Return the texts' indices, sorted by each text's lowest score. A dialogue's turns stay together and in order."""
    units = sorted(independent_units(documents), key=lambda unit: min(certainty(documents[i]) for i in unit))
    return [index for unit in units for index in unit]


def count_sources(documents: Iterable[Document]) -> Counter[str]:
    entities = (entity for document in documents for entity in document.entities)
    return Counter(entity.source if entity.source in MACHINE_SOURCES else "kept" for entity in entities)
