"""Writing JSON: the native records, and doccano's."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from medner_jax.formats.annotated.dialects import SPAN_LISTS, STATED_OFFSETS
from medner_jax.formats.annotated.items import free_field_name, make_item
from medner_jax.formats.annotated.offsets import depends_on_convention, file_offsets
from medner_jax.formats.json_text import dumps
from medner_jax.formats.provenance import KEY as PROVENANCE
from medner_jax.formats.provenance import column_fields, provenance_fields, without_column_fields
from medner_jax.formats.writers.losses import Losses
from medner_jax.records import ENTITY_KEYS, Document, Entity
from medner_jax.records.review import REVIEWED, with_explicit_mark

_entity_values = operator.attrgetter(*ENTITY_KEYS)


def entity_records(document: Document) -> list[dict[str, Any]]:
    records, has_columns = [], len(document.columns) > 1
    for entity in document.entities:
        record = {k: value for k, value in zip(ENTITY_KEYS, _entity_values(entity), strict=True) if value is not None}
        if has_columns:
            record |= column_fields(document, entity)
        records.append({**record, **entity.fields, **record} if entity.fields else record)
    return records


def other_fields(document: Document, *, reserved: tuple[str, ...] = ("text", "entities")) -> dict[str, Any]:
    """Return all of a record's keys except its text and entities. User fields with reserved names are renamed."""
    has_own_review_field = document.awaits_review and document.fields.get(REVIEWED, False) is not False
    reserved = (*reserved, PROVENANCE, REVIEWED) if has_own_review_field else (*reserved, PROVENANCE)
    fields = {
        free_field_name(key, document.fields) if key in reserved else key: value
        for key, value in document.fields.items()
    }
    if document.dialogue is not None:
        fields["dialogue"] = document.dialogue
    if document.speaker is not None:
        fields["speaker"] = document.speaker
    if document.awaits_review:
        fields[REVIEWED] = False
    return fields | provenance_fields(document)


def native_record(document: Document) -> dict[str, Any]:
    """Convert a Document to a native JSON record. An unannotated text has no `entities` key."""
    entities = {"entities": entity_records(document)} if document.annotated else {}
    return {"text": document.text} | entities | other_fields(document)


def from_native_record(record: Mapping[str, Any]) -> Document:
    """Convert a result of `native_record` back to a Document. Use it only for this package's own predictions."""
    entities = tuple(
        Entity(
            **{k: v for k, v in each.items() if k in ENTITY_KEYS},
            fields={k: v for k, v in each.items() if k not in ENTITY_KEYS},
        )
        for each in record["entities"]
    )
    item = make_item(record["text"], {key: record[key] for key in record if key not in ("text", "entities", REVIEWED)})
    return without_column_fields(item.document.with_entities(entities, by_machine=True))


def write_lines(records: Iterable[Any], file: TextIO) -> None:
    for record in records:
        file.write(dumps(record) + "\n")


def write_array(records: Iterable[Any], file: TextIO) -> None:
    file.write("[")
    for index, record in enumerate(records):
        file.write((",\n" if index else "\n") + dumps(record))
    file.write("\n]\n")


def doccano_record(document: Document, losses: Losses) -> dict[str, Any]:
    """Convert a Document to a doccano record, with offsets in UTF-16 units as doccano counts them.

    Where the unit matters, the record states it in an extra key. doccano keeps that key, so its export can be read back
    correctly.
    """
    losses.details(document, held=("fields",))
    awkward = depends_on_convention(document.text)
    offsets = file_offsets(document.text, utf16=awkward)
    spans = [[offsets[entity.start], offsets[entity.end], entity.label] for entity in document.entities]
    fields = other_fields(with_explicit_mark(document), reserved=("text", STATED_OFFSETS, *SPAN_LISTS))
    if document.annotated and not spans:  # Otherwise it would look like an unannotated text.
        fields.setdefault(REVIEWED, True)
    return {"text": document.text, "label": spans} | fields | ({STATED_OFFSETS: "utf-16"} if awkward else {})
