"""Writing JSON: the native records, and doccano's."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from medner_jax.documents import ENTITY_KEYS, Document, Entity
from medner_jax.formats.dialects import SPAN_LISTS, STATED_OFFSETS
from medner_jax.formats.items import make_document, renamed
from medner_jax.formats.json_text import dumps
from medner_jax.formats.losses import Losses
from medner_jax.formats.offsets import depends_on_convention, file_offsets

_entity_values = operator.attrgetter(*ENTITY_KEYS)


def entity_record(entity: Entity) -> dict[str, Any]:
    record = {key: value for key, value in zip(ENTITY_KEYS, _entity_values(entity), strict=True) if value is not None}
    return {**record, **entity.fields, **record} if entity.fields else record


def other_fields(document: Document, *, reserved: tuple[str, ...] = ("text", "entities")) -> dict[str, Any]:
    """All that a document has besides text and entities, under names that the format leaves free."""
    fields = {
        renamed(key, document.fields) if key in reserved else key: value for key, value in document.fields.items()
    }
    turn = {"dialogue": document.dialogue, "speaker": document.speaker}
    return fields | {key: value for key, value in turn.items() if value is not None}


def native_record(document: Document) -> dict[str, Any]:
    """A text that nobody has annotated has no `entities` key."""
    entities = {"entities": list(map(entity_record, document.entities))} if document.annotated else {}
    return {"text": document.text} | entities | other_fields(document)


def from_native_record(record: Mapping[str, Any]) -> Document:
    """The inverse of `native_record`, for records that this package has just written itself."""
    entities = tuple(
        Entity(
            **{k: v for k, v in each.items() if k in ENTITY_KEYS},
            fields={k: v for k, v in each.items() if k not in ENTITY_KEYS},
        )
        for each in record["entities"]
    )
    document = make_document(record["text"], {key: record[key] for key in record if key not in ("text", "entities")})
    return dataclasses.replace(document, entities=entities, annotated=True)


def write_lines(records: Iterable[Any], file: TextIO) -> None:
    for record in records:
        file.write(dumps(record) + "\n")


def write_array(records: Iterable[Any], file: TextIO) -> None:
    file.write("[")
    for index, record in enumerate(records):
        file.write((",\n" if index else "\n") + dumps(record))
    file.write("\n]\n")


def doccano_record(document: Document, losses: Losses) -> dict[str, Any]:
    """doccano counts in UTF-16. It keeps other keys as metadata, so the record can say so for the way back."""
    losses.details(document, held=("fields",))
    awkward = depends_on_convention(document.text)
    offsets = file_offsets(document.text, utf16=awkward)
    spans = [[offsets[entity.start], offsets[entity.end], entity.label] for entity in document.entities]
    fields = other_fields(document, reserved=("text", STATED_OFFSETS, *SPAN_LISTS))
    return {"text": document.text, "label": spans} | fields | ({STATED_OFFSETS: "utf-16"} if awkward else {})
