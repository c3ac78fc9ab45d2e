"""Items: texts whose annotation is parsed only on demand, so `predict` can read a record with broken annotations."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from medner_jax.formats.annotated.doccano import without_unfinished_rows
from medner_jax.formats.annotated.offsets import Marked, OffsetReader
from medner_jax.formats.annotated.tagged import Tagged, entities_of, scheme_of
from medner_jax.formats.provenance import KEY as PROVENANCE
from medner_jax.formats.provenance import read_version_1, take_provenance, without_column_fields
from medner_jax.formats.reading import BadRecord, Reading, checked_text
from medner_jax.formats.texts.columns import TEXT_NAMES
from medner_jax.records import Column, Document, Entity, Origin
from medner_jax.records.review import read_review_marks

Annotation = Marked | Tagged | tuple[Entity, ...] | None

_RESERVED = ("text", "entities", PROVENANCE)


class Item(NamedTuple):
    document: Document
    annotation: Callable[[], Annotation] = lambda: None
    """Parses the annotation, or returns None if the text is not annotated."""
    states_provenance: bool = False
    """Whether its record had the `medner` key."""


def plain_item(record: Mapping[str, Any], names: Sequence[str]) -> Item:
    """Make an unannotated item. Several text columns are joined with line breaks, and are also kept as fields."""
    texts = [_as_text(record[name]) for name in names]
    columns, start = [], 0
    for name, text in zip(names, texts, strict=True):
        columns.append(Column(name, start, start + len(text)))
        start += len(text) + 1
    if len(names) > 1:
        return make_item("\n".join(texts), record, columns=tuple(columns))
    fields = {key: value for key, value in record.items() if key != names[0]}
    return make_item(texts[0], fields, columns=() if names[0] in TEXT_NAMES else tuple(columns))


def make_item(text: Any, fields: Mapping[str, Any], *, columns: tuple[Column, ...] = ()) -> Item:
    """Make an item, moving the dialogue, speaker and provenance from `fields` to the Document's attributes.

    A field whose name the output format reserves is renamed to `input_<name>`.
    """
    text, fields = checked_text(text), dict(fields)
    facts: dict[str, Any] = {"columns": columns}
    for key in ("dialogue", "speaker"):
        if type(fields.get(key)) in (str, int) and fields[key] != "":
            facts[key] = fields.pop(key)
    stored = take_provenance(fields, None if columns else text)
    if fields.get(PROVENANCE) == "":  # A blank cell in a column that only other rows use.
        del fields[PROVENANCE]
    if not fields.keys().isdisjoint(_RESERVED):
        fields = {free_field_name(key, fields) if key in _RESERVED else key: value for key, value in fields.items()}
    document = Document(text, (), fields, annotated=False, **(facts | stored))
    return Item(document, states_provenance=bool(stored))


def free_field_name(name: str, taken: Iterable[str]) -> str:
    name = f"input_{name}"
    return free_field_name(name, taken) if name in taken else name


def _as_text(value: Any) -> str:
    if value is None or value != value:  # pandas writes an empty cell as NaN.
        return ""
    if isinstance(value, list | dict | bytes):
        raise BadRecord("The text is not a string.", "Name the text's field with --text-column.")
    return str(value)


def annotated_documents(items: Iterable[tuple[str, Item]], reading: Reading) -> list[Document]:
    """Parse one file's annotations, with the offset convention and tag scheme inferred from the whole file."""
    read = list(reading.each(items, lambda item: (item, item.annotation())))
    annotations = [annotation for _, (_, annotation) in read]
    offsets = OffsetReader([each for each in annotations if isinstance(each, Marked)], reading)
    scheme = scheme_of([each for each in annotations if isinstance(each, Tagged)])

    def with_annotation(pair: tuple[Item, Annotation]) -> Item:
        item, annotation = pair
        if isinstance(annotation, Marked):
            annotation = offsets.entities(annotation)
        elif isinstance(annotation, Tagged):
            annotation = entities_of(annotation, scheme, reading)[1]
        return item if annotation is None else item._replace(document=item.document.with_entities(annotation))

    documents = read_review_marks(_migrate([item for _, item in reading.each(read, with_annotation)]))
    # A project with relations keeps its spans under `entities`. Before any are labelled, only that key shows it.
    is_unbegun = all("relations" in document.fields and not document.entities for document in documents)
    from_doccano = any(isinstance(each, Marked) and (each.from_doccano or is_unbegun) for each in annotations)
    return without_unfinished_rows(documents, reading) if from_doccano and documents else documents


def _migrate(items: Sequence[Item]) -> list[Document]:
    """Return one file's documents, with the provenance of any version 1 records recovered."""
    written_by_us = any(entity.source or entity.score for item in items for entity in item.document.entities)

    def migrate(item: Item) -> Document:
        is_current = item.states_provenance or item.document.origin != Origin() or not item.document.annotated
        return item.document if is_current else read_version_1(item.document, written_by_us=written_by_us)

    return [without_column_fields(document) if document.annotated else document for document in map(migrate, items)]
