"""The `medner` key of a stored record: which columns were joined into its text, and which file its dialogue is from.

The key is written only when it is needed. A record without it is read as format version 1, which stores this
information among the user's own keys (see `read_version_1`).
"""

import contextlib
import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from medner_jax.formats.reading import BadRecord
from medner_jax.records import Column, Document, Entity, Origin

KEY = "medner"
FORMAT_VERSION = 2

_ENTITY_KEYS = ("column", "speaker")
_WRITTEN_BY_VERSION_1 = re.compile(
    r"(.*(\.(jsonl?|ndjson|csv|tsv|tab|txt|xls[xm]|parquet|ann)|#[0-9a-f]+| \[.*\])|standard input|.*[/\\][^./\\]+)",
    re.IGNORECASE | re.DOTALL,
)


def provenance_fields(document: Document) -> dict[str, Any]:
    """Return the provenance keys to write for a document.

    The top-level `file` and `sheet` are for people to read, and never replace the user's own keys. Only the `medner`
    key is read back.
    """
    if document.origin == Origin() and len(document.columns) < 2 and document.dialogue is None:
        return {}
    origin = {name: value for name, value in document.origin._asdict().items() if value is not None}
    facts: dict[str, Any] = {}
    if len(document.columns) > 1:
        facts["columns"] = [{k: v for k, v in c._asdict().items() if v is not None} for c in document.columns]
    could_mislead = document.dialogue is not None and (origin or document.fields.keys() & Origin._fields)
    shown = {name: value for name, value in origin.items() if name not in document.fields}
    return shown | ({KEY: {"version": FORMAT_VERSION} | origin | facts} if facts or could_mislead else {})


def column_fields(document: Document, entity: Entity) -> dict[str, str]:
    """Return the column and speaker to write with an entity. They are only for people to read."""
    if not (column := document.column_of(entity)):
        return {}
    return {"column": column.name} | ({"speaker": column.speaker} if column.speaker else {})


def take_provenance(fields: dict[str, Any], text: str | None) -> dict[str, Any]:
    """Remove the provenance keys from a record's fields, and return them as arguments for its Document.

    `text` is None if the user has named other text columns, which replace the stored ones.
    """
    if not (stored := _stored_facts(fields)):
        return {}
    del fields[KEY]
    if stored["version"] > FORMAT_VERSION:
        raise BadRecord(f"A newer medner-jax wrote this record (version {stored['version']}).", "Upgrade medner-jax.")
    origin = Origin(*(str(stored[name]) if stored.get(name) else None for name in Origin._fields))
    for name, value in origin._asdict().items():
        if value is not None and str(fields.get(name)) == value:
            del fields[name]
    return {"origin": origin} | ({} if text is None else {"columns": _columns(stored.get("columns", []), text)})


def stored_column_names(record: Mapping[str, Any]) -> set[str]:
    """Return the names of the columns that a record's text joins."""
    columns = (_stored_facts(record) or {}).get("columns")
    return {str(each.get("name")) for each in columns if isinstance(each, dict)} if isinstance(columns, list) else set()


def _stored_facts(record: Mapping[str, Any]) -> dict[str, Any] | None:
    value = record.get(KEY)
    if isinstance(value, str) and value.startswith('{"version"'):  # A spreadsheet holds it as JSON.
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) and type(value.get("version")) is int else None


def _columns(stored: Any, text: str) -> tuple[Column, ...]:
    try:
        columns = tuple(
            Column(str(c["name"]), int(c["start"]), int(c["end"]), c.get("speaker") and str(c["speaker"]))
            for c in stored
        )
    except (TypeError, KeyError, ValueError, OverflowError):
        raise BadRecord(f"The `{KEY}` key is damaged.", "Restore it, or remove it.") from None
    if columns and not _columns_fit(columns, text):
        raise BadRecord(
            "The text no longer fits the columns that it was joined from, so its speakers are not known.",
            "Edit the original table, and run the command on that.",
        )
    return columns


def _columns_fit(columns: Sequence[Column], text: str) -> bool:
    starts = [0, *(column.end + 1 for column in columns)]
    return starts == [*(column.start for column in columns), len(text) + 1] and all(
        column.start <= column.end and text[column.end : column.end + 1] in ("\n", "") for column in columns
    )


def without_column_fields(document: Document) -> Document:
    """Remove the entity fields that `column_fields` wrote, because `Document.columns` has the same information."""
    if len(document.columns) < 2:
        return document
    return document.with_entities(
        dataclasses.replace(entity, fields={k: v for k, v in entity.fields.items() if k not in _ENTITY_KEYS})
        if "column" in entity.fields
        else entity
        for entity in document.entities
    )


def read_version_1(document: Document, *, written_by_us: bool = False) -> Document:
    """Recover the origin and columns of an annotated record that has no `medner` key.

    Version 1 tells dialogues apart by the fields `file` and `sheet`. Unless the record is known to be `written_by_us`,
    a `file` with another suffix than a data file's, such as a recording, is the user's own field. Joined columns are
    among the fields, and each entity names its column.
    """
    fields = dict(document.fields)
    if document.dialogue is not None and fields.keys() & Origin._fields:
        is_origin = "file" in fields and (written_by_us or _WRITTEN_BY_VERSION_1.fullmatch(str(fields["file"])))
        file = str(fields.pop("file")) if is_origin else None
        sheet = str(fields.pop("sheet")) if fields.get("sheet") else None
        document = dataclasses.replace(document, fields=fields, origin=Origin(file, sheet))
    columns = _version_1_columns(document)
    return dataclasses.replace(document, columns=columns) if len(columns) > 1 else document


def _version_1_columns(document: Document) -> tuple[Column, ...]:
    roles = {str(e.fields["column"]): e.fields.get("speaker") for e in document.entities if "column" in e.fields}
    if not roles:
        return ()
    unused = {name: str(value or "") for name, value in document.fields.items()}
    columns: list[Column] = []
    text, start = document.text + "\n", 0
    while start < len(text):
        fitting = [name for name, cell in unused.items() if text.startswith(f"{cell}\n", start)]
        if not fitting:
            return ()
        name = max(fitting, key=lambda name: (len(unused[name]), name in roles))
        columns.append(Column(name, start, start + len(unused.pop(name)), roles.get(name)))
        start = columns[-1].end + 1
    return tuple(columns)
