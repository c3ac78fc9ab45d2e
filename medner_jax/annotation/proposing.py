"""A machine's proposals for review: people's labels first, then rules, the dictionary and a model."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from medner_jax.annotation.patterns import Patterns
from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.knowledge import findings_among
from medner_jax.config import StatusConfig
from medner_jax.errors import MednerError
from medner_jax.records import Document, Entity, by_priority, independent_units
from medner_jax.records.consultations import process_documents
from medner_jax.records.review import MACHINE_SOURCES, certainty, is_machine_made, is_unreviewed
from medner_jax.terms.lexicon import Lexicon

if TYPE_CHECKING:
    from medner_jax.inference import Recognizer


class Proposer:
    def __init__(
        self,
        lexicon: Lexicon | None = None,
        patterns: Patterns | None = None,
        recognizer: "Recognizer | None" = None,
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
        """An earlier machine's entities are dropped, and people's stay as they are."""
        given = [_with_human_labels(self._assessor.with_known_speakers(document)) for document in documents]
        for document, own, proposed in zip(
            documents, given, process_documents(given, self._consultations), strict=True
        ):
            added = list(filter(is_machine_made, proposed.entities))
            is_open = bool(added) or is_unreviewed(document) or not document.annotated
            yield own.with_entities([*own.entities, *added], by_machine=is_open)

    def _consultations(self, consultations: Iterable[list[Document]]) -> Iterator[list[Document]]:
        if self._recognizer:
            return self._recognizer.predict_consultations(consultations, self._merged, self._assessor)
        return self._assessor.all([t.with_entities(self._merged(t, ())) for t in turns] for turns in consultations)

    def _merged(self, document: Document, predicted: Sequence[Entity]) -> list[Entity]:
        text, found = document.text, [dataclasses.replace(entity, source="model") for entity in predicted]
        ruled = self._patterns(text) if self._patterns else []
        ahead = by_priority(document.entities, ruled)
        nests = bool(self._recognizer and self._recognizer.model.config.model.nests)
        if self._lexicon:
            return self._lexicon.amended(text, found, ahead, nested=nests)
        return by_priority(ahead, found, last_nests=nests)


def _with_human_labels(document: Document) -> Document:
    """A span with no source in a text that awaits review, as doccano gives it back, is kept but credited to nobody."""
    own = (entity for entity in document.entities if not is_machine_made(entity))
    source = None if document.awaits_review else "human"
    return document.with_entities(dataclasses.replace(e, source=e.source or source) for e in own)


def least_sure_first(documents: Sequence[Document]) -> list[int]:
    """The texts' indices, by the model's lowest score in each. A dialogue's turns stay together and in order."""
    units = sorted(independent_units(documents), key=lambda unit: min(certainty(documents[i]) for i in unit))
    return [index for unit in units for index in unit]


def count_sources(documents: Iterable[Document]) -> Counter[str]:
    entities = (entity for document in documents for entity in document.entities)
    return Counter(entity.source if entity.source in MACHINE_SOURCES else "kept" for entity in entities)
