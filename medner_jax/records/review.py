"""Distinguishing human labels from unreviewed machine labels, which are never used as gold data."""

import dataclasses
from collections.abc import Sequence

from medner_jax.errors import MednerError
from medner_jax.progress import say
from medner_jax.records.document import Document
from medner_jax.records.entity import Entity

REVIEWED = "reviewed"
"""The key that is false in a stored record that awaits review. Setting it to true does not accept machine entities."""
MACHINE_SOURCES = ("rule", "dictionary", "model")
HOW_TO_ACCEPT = "If a person has checked them all, say so with `medner convert FILE OUT --mark-reviewed`."

_FALSE = ("false", "0", "no", "否")  # A spreadsheet returns the value as text.


def is_machine_made(entity: Entity) -> bool:
    return entity.score is not None or entity.source in MACHINE_SOURCES


def is_unreviewed(document: Document) -> bool:
    return document.annotated and (document.awaits_review or any(map(is_machine_made, document.entities)))


def read_review_marks(documents: Sequence[Document]) -> list[Document]:
    """Convert the `reviewed: false` fields of one file's annotated texts to `awaits_review`.

    If every text with entities has machine-made ones and no such field, the file is taken to be machine output. Its
    texts without entities then await review too.
    """
    documents = [
        mark_unreviewed(without_review_field(d)) if d.annotated and _has_unreviewed_field(d) else d for d in documents
    ]
    labelled = [document for document in documents if document.entities]
    if labelled and all(is_unreviewed(document) and not document.awaits_review for document in labelled):
        return [mark_unreviewed(d) if d.annotated and not d.entities else d for d in documents]
    return documents


def without_review_field(document: Document) -> Document:
    if not _has_unreviewed_field(document):
        return document
    return dataclasses.replace(document, fields={k: v for k, v in document.fields.items() if k != REVIEWED})


def _has_unreviewed_field(document: Document) -> bool:
    return REVIEWED in document.fields and str(document.fields[REVIEWED]).strip().lower() in _FALSE


def split_by_review(documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """Return the reviewed documents and the unreviewed ones, as two lists."""
    parts: tuple[list[Document], list[Document]] = ([], [])
    for document in documents:
        parts[is_unreviewed(document)].append(document)
    return parts


def only_reviewed(documents: Sequence[Document], name: str, remedy: str = HOW_TO_ACCEPT) -> list[Document]:
    reviewed, others = split_by_review(documents)
    if others and not reviewed:
        raise MednerError(f"{name} has only labels that a machine made and nobody has reviewed. {remedy}")
    if others:
        say(f"{name}: texts whose labels await review, left out: {len(others):,}. {remedy}")
    return reviewed


def mark_unreviewed(document: Document) -> Document:
    return dataclasses.replace(document, awaits_review=True)


def with_explicit_mark(document: Document) -> Document:
    """Set `awaits_review` if any entity is machine-made. Call this before a step that drops scores and sources."""
    return mark_unreviewed(document) if is_unreviewed(document) and not document.awaits_review else document


def mark_reviewed(document: Document) -> Document:
    """Mark the document as reviewed. Machine-made entities lose their score and get the source "human"."""
    entities = (
        dataclasses.replace(entity, score=None, source="human") if is_machine_made(entity) else entity
        for entity in document.entities
    )
    return dataclasses.replace(document, entities=tuple(entities), awaits_review=False)


def certainty(document: Document) -> float:
    """Return the lowest entity score in the document, or 1.0 if no entity has a score."""
    return min((entity.score for entity in document.entities if entity.score is not None), default=1.0)
