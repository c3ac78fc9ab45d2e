"""Telling people's labels from a machine's, which are never gold."""

import dataclasses
from collections.abc import Sequence

from medner_jax.documents import Document, Entity
from medner_jax.errors import MednerError
from medner_jax.progress import say

REVIEWED = "reviewed"
"""A field that is false where a text's labels await review. No value of it makes a machine's entity a person's."""
MACHINE_SOURCES = ("rule", "dictionary", "model")
HOW_TO_ACCEPT = "If a person has checked them all, say so with `medner convert FILE OUT --mark-reviewed`."

_FALSE = ("false", "0", "no", "否")  # A spreadsheet gives it back as text.


def is_machine_made(entity: Entity) -> bool:
    return entity.score is not None or entity.source in MACHINE_SOURCES


def is_marked_unreviewed(document: Document) -> bool:
    return str(document.fields.get(REVIEWED)).strip().lower() in _FALSE


def awaiting_review(documents: Sequence[Document]) -> list[bool]:
    """For each text of a file. `predict` leaves no mark on a text without entities, so the others decide for it."""
    marked = list(map(is_marked_unreviewed, documents))
    made = [any(map(is_machine_made, document.entities)) for document in documents]
    predicted = any(by_machine and not has_mark for by_machine, has_mark in zip(made, marked, strict=True))
    return [
        document.annotated and (has_mark or by_machine or (predicted and not document.entities))
        for document, has_mark, by_machine in zip(documents, marked, made, strict=True)
    ]


def parted(documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
    """The reviewed texts, and the others."""
    parts: tuple[list[Document], list[Document]] = ([], [])
    for document, awaits in zip(documents, awaiting_review(documents), strict=True):
        parts[awaits].append(document)
    return parts


def only_reviewed(documents: Sequence[Document], name: str, remedy: str = HOW_TO_ACCEPT) -> list[Document]:
    reviewed, others = parted(documents)
    if others and not reviewed:
        raise MednerError(f"{name} has only labels that a machine made and nobody has reviewed. {remedy}")
    if others:
        say(f"{name}: texts whose labels await review, left out: {len(others):,}. {remedy}")
    return reviewed


def marked_unreviewed(document: Document) -> Document:
    return dataclasses.replace(document, fields={**document.fields, REVIEWED: False})


def with_marks(documents: Sequence[Document]) -> list[Document]:
    """Each text that awaits review says so itself."""
    pairs = zip(documents, awaiting_review(documents), strict=True)
    return [marked_unreviewed(document) if awaits else document for document, awaits in pairs]


def without_mark(document: Document) -> Document:
    if not is_marked_unreviewed(document):
        return document
    return dataclasses.replace(document, fields={k: v for k, v in document.fields.items() if k != REVIEWED})


def accepted(document: Document) -> Document:
    """With every entity as a person's own."""
    entities = (
        dataclasses.replace(entity, score=None, source="human") if is_machine_made(entity) else entity
        for entity in document.entities
    )
    return dataclasses.replace(without_mark(document), entities=tuple(entities))


def certainty(document: Document) -> float:
    """The model's lowest score in the text."""
    return min((entity.score for entity in document.entities if entity.score is not None), default=1.0)
