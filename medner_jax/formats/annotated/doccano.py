"""Deciding whether doccano rows with no spans are unannotated or have no entities.

doccano exports both in the same way, so the decision is based on the whole file.
"""

import dataclasses
import itertools
from collections.abc import Sequence

from medner_jax.formats.reading import Reading
from medner_jax.records import Document
from medner_jax.records.review import REVIEWED

_LONGEST_GAP = 2


def without_unfinished_rows(documents: Sequence[Document], reading: Reading) -> list[Document]:
    """Mark the empty rows as unannotated if the labelling looks unfinished, or if --empty-rows says so."""
    unclear = [d.annotated and not (d.entities or d.awaits_review or d.fields.get(REVIEWED) is True) for d in documents]
    choice = reading.options.empty_rows
    if choice == "auto":
        choice = "unlabelled" if _looks_unfinished(unclear) else "no-entities"
        taken, other = ("unlabelled", "no-entities") if choice == "unlabelled" else ("without entities", "unlabelled")
        reading.note(f"doccano rows with no spans, taken as {taken} (or pass --empty-rows {other})", sum(unclear))
    return [
        dataclasses.replace(document, annotated=False)
        if is_unclear and choice == "unlabelled"
        else _without_mark(document)
        for document, is_unclear in zip(documents, unclear, strict=True)
    ]


def _without_mark(document: Document) -> Document:
    """Remove the `reviewed` field that our doccano output adds to a reviewed text with no entities."""
    if document.entities or document.fields.get(REVIEWED) is not True:
        return document
    return dataclasses.replace(document, fields={k: v for k, v in document.fields.items() if k != REVIEWED})


def _looks_unfinished(empty: Sequence[bool]) -> bool:
    """Return whether there is a long run of empty rows, at least half are empty, or the last one is empty.

    People label in order, so an empty row was probably checked only if a labelled row follows soon.
    """
    longest = max((len(list(rows)) for is_empty, rows in itertools.groupby(empty) if is_empty), default=0)
    return longest > _LONGEST_GAP or 2 * sum(empty) >= len(empty) or empty[-1]
