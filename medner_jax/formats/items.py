"""A text with its annotation still unread, so that `predict` can take the text of any record, sound or not."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from medner_jax.documents import Document, Entity
from medner_jax.formats.offsets import Marked, OffsetReader
from medner_jax.formats.reading import BadRecord, Reading, checked_text
from medner_jax.formats.tagged import Tagged, entities_of, scheme_of
from medner_jax.progress import counted

Annotation = Marked | Tagged | tuple[Entity, ...] | None

TEXT_NAMES = ("text", "originaltext", "sentence", "content", "文本", "内容", "正文", "句子")
_IDENTIFIER = re.compile(r"[A-Za-z_-]{1,24}[0-9]{0,2}")
_RESERVED = ("text", "entities")


class Column(NamedTuple):
    """Where a text column lies in the joined text. Its name may tell who speaks, if `speaker` does not."""

    name: str
    start: int
    end: int
    speaker: str | None = None


class Item(NamedTuple):
    document: Document
    annotation: Callable[[], Annotation] = lambda: None
    """Gives None if nobody has annotated the text."""
    columns: tuple[Column, ...] = ()

    def texts(self) -> list[str]:
        """Each text column by itself."""
        return [self.document.text[column.start : column.end] for column in self.columns] or [self.document.text]


def find_text_columns(names: Iterable[str], wanted: Sequence[str]) -> list[str] | None:
    """The wanted names as the file spells them, or else the one usual name for a text."""
    names = list(names)
    spelt = {name.strip().casefold(): name for name in reversed(names)}
    if not wanted:
        return next(([spelt[name]] for name in TEXT_NAMES if name in spelt), None)
    found = [name if name in names else spelt.get(name.strip().casefold()) for name in wanted]
    return None if None in found else list(dict.fromkeys(filter(None, found)))


def missing_text(names: Iterable[str], wanted: Sequence[str]) -> str:
    """Without a header, the "names" are a patient's row. So they are shown only if all are plain identifiers."""
    names = [name.strip() for name in names if name.strip()]
    fault = f"There is no column {' and '.join(wanted)}" if wanted else "No column is called text"
    plain = 0 < len(names) <= 30 and all(map(_IDENTIFIER.fullmatch, names))
    return f"{fault} (found: {', '.join(names) if plain else counted(len(names), 'other column')})."


def plain_item(record: Mapping[str, Any], columns: Sequence[str]) -> Item:
    """Several text columns are joined by line breaks, and stay among the fields too."""
    texts = [_as_text(record[name]) for name in columns]
    if len(columns) == 1:
        document = make_document(texts[0], {key: value for key, value in record.items() if key != columns[0]})
        return Item(document, columns=() if columns[0] in TEXT_NAMES else (Column(columns[0], 0, len(texts[0])),))
    placed, start = [], 0
    for name, text in zip(columns, texts, strict=True):
        placed.append(Column(name, start, start + len(text)))
        start += len(text) + 1
    return Item(make_document("\n".join(texts), record), columns=tuple(placed))


def make_document(text: Any, fields: Mapping[str, Any]) -> Document:
    """A field with a name that the output needs for itself is kept as `input_<name>`."""
    fields = dict(fields)
    turn = {
        key: fields.pop(key)
        for key in ("dialogue", "speaker")
        if type(fields.get(key)) in (str, int) and fields[key] != ""
    }
    if not fields.keys().isdisjoint(_RESERVED):
        fields = {renamed(key, fields) if key in _RESERVED else key: value for key, value in fields.items()}
    return Document(checked_text(text), (), fields, annotated=False, **turn)


def renamed(name: str, taken: Iterable[str]) -> str:
    name = f"input_{name}"
    return renamed(name, taken) if name in taken else name


def _as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes an empty cell as NaN.
        return ""
    if isinstance(value, list | dict | bytes):
        raise BadRecord("The text is not a string.", "Name the text's field with --text-column.")
    return str(value)


def annotated_documents(items: Iterable[tuple[str, Item]], reading: Reading) -> list[Document]:
    """Reads one file's annotations, by the conventions that the whole of it shows."""
    read = list(reading.each(items, lambda item: (item.document, item.annotation())))
    annotations = [annotation for _, (_, annotation) in read]
    offsets = OffsetReader([each for each in annotations if isinstance(each, Marked)], reading)
    scheme = scheme_of([each for each in annotations if isinstance(each, Tagged)])

    def finished(pair: tuple[Document, Annotation]) -> Document:
        document, annotation = pair
        if isinstance(annotation, Marked):
            annotation = offsets.entities(annotation)
        elif isinstance(annotation, Tagged):
            annotation = entities_of(annotation, scheme, reading)[1]
        return document if annotation is None else dataclasses.replace(document, entities=annotation, annotated=True)

    return [document for _, document in reading.each(read, finished)]
