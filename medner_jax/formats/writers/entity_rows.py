"""The rows of a table that has one row for each entity."""

import itertools
from collections.abc import Iterator
from typing import Any

from medner_jax.formats.annotated.entity_rows import ENTITY_FIELD_PREFIX, is_ours
from medner_jax.formats.annotated.items import free_field_name
from medner_jax.formats.provenance import KEY as PROVENANCE
from medner_jax.formats.writers.native import entity_records, other_fields
from medner_jax.records import ENTITY_KEYS, Document

LONGEST_WHOLE_TEXT = 16_000
"""Longer texts are split into passages, each with its `text_start`. An Excel cell holds only 32,767 UTF-16 units."""
_PASSAGE = _LONGEST_REPEATED = 1_000


def rows_of(number: int, document: Document) -> Iterator[dict[str, Any]]:
    """Yield one row for each entity. A text or passage with no entities still gets a row.

    Long fields are written only in the first row, so that the output size stays linear in the input size.
    """
    fields = other_fields(document, reserved=())
    whole = {"document": number} | {
        free_field_name(key, fields) if is_ours(key) else key: fields[key] for key in fields
    }
    short = {key: value for key, value in whole.items() if key == PROVENANCE or len(str(value)) <= _LONGEST_REPEATED}
    for shared, row in zip(itertools.chain([whole], itertools.repeat(short)), _entity_cells(document), strict=False):
        yield shared | row


def _entity_cells(document: Document) -> Iterator[dict[str, Any]]:
    text = document.text
    size = _PASSAGE if len(text) > LONGEST_WHOLE_TEXT else max(len(text), 1)
    by_passage = itertools.groupby(entity_records(document), lambda record: record["start"] // size * size)
    records = {first: list(own) for first, own in by_passage}
    for first in range(0, max(len(text), 1), size):
        row = {"text": text[first : first + size]} | ({"text_start": first} if size < len(text) else {})
        for record in records.get(first, [{}]):
            yield row | {_column(key): value for key, value in record.items()}


def _column(key: str) -> str:
    return "entity" if key == "text" else key if key in ENTITY_KEYS else f"{ENTITY_FIELD_PREFIX}{key}"
