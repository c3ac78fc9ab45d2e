"""Who speaks in a row: its dialogue and speaker columns, and text columns that are the turns of one consultation."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from medner_jax.consultations import by_consultation, complete_runs
from medner_jax.documents import Document, Entity
from medner_jax.formats.items import Column, Item, find_text_columns, missing_text
from medner_jax.formats.reading import Reading

Processor = Callable[[Iterator[list[Document]]], Iterable[list[Document]]]
"""From consultations to the same with their entities."""


def with_speakers(items: Iterable[tuple[str, Item]], reading: Reading) -> Iterator[tuple[str, Item]]:
    """Applies the options that name columns. A blank dialogue cell goes on with the one above, as merged cells do."""
    options, dialogue = reading.options, None
    roles = {"patient": options.patient_columns, "doctor": options.doctor_columns}
    for place, (document, annotation, columns) in items:
        if options.dialogue_column:
            named = _cell(document, options.dialogue_column, reading, place)
            reading.note("rows without a dialogue, taken to go on with the one above", named is None)
            dialogue = dialogue if named is None else named
            document = dataclasses.replace(document, dialogue=dialogue)
        if options.speaker_column:
            document = dataclasses.replace(document, speaker=_cell(document, options.speaker_column, reading, place))
        for role, names in roles.items():
            if names and len(options.text_columns) == 1:
                document = dataclasses.replace(document, speaker=role)
            elif named_columns := names and find_text_columns([column.name for column in columns], names):
                columns = tuple(c._replace(speaker=role) if c.name in named_columns else c for c in columns)
        yield place, Item(document, annotation, columns)


def _cell(document: Document, name: str, reading: Reading, place: str) -> str | int | None:
    own = {"dialogue": document.dialogue, "speaker": document.speaker}
    cells = {key: value for key, value in own.items() if value is not None} | dict(document.fields)
    if not (found := find_text_columns(cells, [name])):
        raise reading.error(f"{missing_text(cells, [name])} Check --dialogue-column and --speaker-column.", place)
    value = cells[found[0]]
    return value if type(value) is int else (value is not None and str(value).strip()) or None


def item_of(document: Document) -> Item:
    """A document that `predict` joined from several columns has them among its fields, and is taken apart again."""
    roles = {e.fields["column"]: e.fields.get("speaker") for e in document.entities if "column" in e.fields}
    columns: list[Column] = []
    text, start = document.text + "\n", 0
    while roles and start < len(text):
        unused = (name for name in document.fields if all(name != column.name for column in columns))
        fitting = [name for name in unused if text.startswith(f"{document.fields[name] or ''}\n", start)]
        if not fitting:
            return Item(document)
        name = max(fitting, key=lambda name: (len(str(document.fields[name] or "")), name in roles))
        columns.append(Column(name, start, start + len(str(document.fields[name] or "")), roles.get(name)))
        start = columns[-1].end + 1
    is_inside = (any(c.start <= e.start and e.end <= c.end for c in columns) for e in document.entities)
    return Item(document, columns=tuple(columns) if all(is_inside) else ())


def runs_of(items: Iterable[Item]) -> Iterator[list[Item]]:
    return complete_runs(items, _document_of)


def _document_of(item: Item) -> Document:
    return item.document


def process_rows(runs: Iterable[list[Item]], process: Processor) -> Iterator[Document]:
    """One Document for each row. Each text column is a turn, so no entity spans two."""

    def of_consultations(consultations: Iterator[list[Item]]) -> Iterator[list[Document]]:
        ahead, behind = itertools.tee(consultations)
        results = process([turn for item in items for turn in _turns(item)] for items in ahead)
        for turns, items in zip(map(iter, results), behind, strict=True):
            yield [_rejoined(item, list(itertools.islice(turns, len(item.columns) or 1))) for item in items]

    return by_consultation(runs, _document_of, of_consultations)


def process_documents(documents: Iterable[Document], process: Processor) -> list[Document]:
    """The same for documents that have been read whole, with their entities."""
    return list(process_rows(runs_of(list(map(item_of, documents))), process))


def _turns(item: Item) -> list[Document]:
    whole = item.document
    return [
        Document(
            whole.text[start:end],
            tuple(_moved(e, -start, e.fields) for e in whole.entities if start <= e.start < end),
            speaker=speaker or (name if whole.speaker is None else whole.speaker),
        )
        for name, start, end, speaker in item.columns
    ] or [whole]


def _rejoined(item: Item, turns: Sequence[Document]) -> Document:
    if len(turns) == 1:
        return item.document.with_entities(turns[0].entities) if item.columns else turns[0]
    return item.document.with_entities(
        _moved(entity, start, {**entity.fields, "column": name, **({"speaker": speaker} if speaker else {})})
        for (name, start, _, speaker), turn in zip(item.columns, turns, strict=True)
        for entity in turn.entities
    )


def _moved(entity: Entity, by: int, fields: Mapping[str, Any]) -> Entity:
    return dataclasses.replace(entity, start=entity.start + by, end=entity.end + by, fields=fields)
