"""A table with one row for each entity, and the way back from one."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from medner_jax.documents import ENTITY_KEYS, Document, Origin
from medner_jax.formats.dialects import make_mark, offset
from medner_jax.formats.items import Item, make_item, plain_item, renamed
from medner_jax.formats.native import entity_records, other_fields
from medner_jax.formats.offsets import ANY, Marked, Usual
from medner_jax.formats.provenance import KEY as PROVENANCE
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.formats.tables import Row
from medner_jax.text import FORMULA

ALWAYS = ("text", "start", "end", "label", "entity")
LONGEST_WHOLE_TEXT = 16_000
"""A cell holds 32,767 UTF-16 units. Longer texts go in passages, each with its `text_start`."""
_PASSAGE = _LONGEST_REPEATED = 1_000
_ENTITY_FIELD = "entity_"
_DETAILS = tuple(name for name in ENTITY_KEYS if name not in ALWAYS)
_OURS = frozenset({"document", "text_start", *ALWAYS, *_DETAILS})


def is_ours(column: str) -> bool:
    return column in _OURS or column.startswith(_ENTITY_FIELD)


def rows_of(number: int, document: Document) -> Iterator[dict[str, Any]]:
    """A text with no entities keeps a row. Long fields stand in the first row alone, so the output stays linear."""
    fields = other_fields(document, reserved=())
    whole = {"document": number} | {renamed(key, fields) if is_ours(key) else key: fields[key] for key in fields}
    short = {key: value for key, value in whole.items() if key == PROVENANCE or len(str(value)) <= _LONGEST_REPEATED}
    for shared, row in zip(itertools.chain([whole], itertools.repeat(short)), _own_cells(document), strict=False):
        yield shared | row


def _own_cells(document: Document) -> Iterator[dict[str, Any]]:
    text = document.text
    size = _PASSAGE if len(text) > LONGEST_WHOLE_TEXT else max(len(text), 1)
    by_passage = itertools.groupby(entity_records(document), lambda record: record["start"] // size * size)
    records = {first: list(own) for first, own in by_passage}
    for first in range(0, max(len(text), 1), size):
        row = {"text": text[first : first + size]} | ({"text_start": first} if size < len(text) else {})
        for record in records.get(first, [{}]):
            yield row | {_column(key): value for key, value in record.items()}


def _column(key: str) -> str:
    return "entity" if key == "text" else key if key in ENTITY_KEYS else f"{_ENTITY_FIELD}{key}"


def table_items(
    rows: Iterable[tuple[str, Row]], reading: Reading, *, from_csv: bool, annotations: bool
) -> Iterator[tuple[str, Item]]:
    """With `annotations`, a table that has start, end and label columns is read as entities, grouped by text."""

    def owner(placed: tuple[str, Row]) -> Any:
        cells, text_columns, sheet = placed[1]
        if not ({"start", "end", "label"} <= cells.keys() and len(text_columns) == 1):
            return None
        return (cells["document"],) if "document" in cells else (sheet, cells.get("id"), cells[text_columns[0]])

    rows = _with_dialogues_continued(rows, reading)
    if not annotations:
        yield from reading.each(rows, _plain_item)
        return
    # Sorting a sheet scatters a text's rows.
    grouped: dict[Any, list[tuple[str, Row]]] = {}
    for place, row in rows:
        cells = row.cells
        lowered = {
            name.lower() if name.lower() in ALWAYS[1:] and name.lower() not in cells else name: cell
            for name, cell in cells.items()
        }
        placed = (place, row._replace(cells=lowered) if {"start", "end", "label"} <= lowered.keys() else row)
        if any(cell != "" for cell in placed[1].cells.values()):
            grouped.setdefault(owner(placed) or placed[0], []).append(placed)
    numbers = {key: str(key[0]) for key in grouped if isinstance(key, tuple) and len(key) == 1}
    if len(numbers) == len(grouped) and all(map(str.isdecimal, numbers.values())):  # A dialogue's order matters.
        grouped = dict(sorted(grouped.items(), key=lambda item: (len(numbers[item[0]]), numbers[item[0]])))
    groups = ((group[0][0], (key, [row for _, row in group])) for key, group in grouped.items())
    yield from reading.each(
        groups, lambda pair: _plain_item(pair[1][0]) if isinstance(pair[0], str) else _item(pair[1], from_csv)
    )


def _plain_item(row: Row) -> Item:
    return _on_sheet(plain_item(row.cells, row.text_columns), row.sheet)


def _on_sheet(item: Item, sheet: str | None) -> Item:
    return item._replace(document=dataclasses.replace(item.document, origin=Origin(sheet=sheet))) if sheet else item


def _with_dialogues_continued(rows: Iterable[tuple[str, Row]], reading: Reading) -> Iterator[tuple[str, Row]]:
    """People write a dialogue's number on its first turn alone. Our own tables, with `document`, always repeat it."""
    dialogue, sheet = "", None
    for place, row in rows:
        cells = row.cells
        dialogue, sheet = dialogue if row.sheet == sheet else "", row.sheet
        if str(cells.get("dialogue", "")).strip():
            dialogue = cells["dialogue"]
        elif dialogue != "" and str(cells.get("speaker", "")).strip() and not {"document", "entity"} <= cells.keys():
            reading.note("rows without a dialogue, taken to go on with the one above")
            row = row._replace(cells=cells | {"dialogue": dialogue})
        yield place, row


def _item(rows: list[Row], from_csv: bool) -> Item:
    text_column = rows[0].text_columns[0]
    written_here = {"document", "entity"} <= rows[0].cells.keys()
    table = [
        {name: _unescaped(cell) if from_csv and written_here else cell for name, cell in row.cells.items()}
        for row in rows
    ]
    passages = sorted({(offset(cells.get("text_start") or 0), str(cells[text_column])) for cells in table})
    if [first for first, _ in passages] != [0, *itertools.accumulate(len(text) for _, text in passages[:-1])]:
        raise BadRecord("This document's rows have different texts, or a passage of its text is missing.")
    text = "".join(passage for _, passage in passages)

    def annotation() -> Marked:
        filled = [cells for cells in table if any(cells.get(name, "") != "" for name in ALWAYS[1:])]
        marks = [
            make_mark(c["start"], c["end"], str(c["label"]), str(c.get("entity", "")) or None, _details(c))
            for c in filled
        ]
        return Marked(text, marks, Usual() if written_here else Usual(ends=ANY.ends))

    names = [name for name in table[0] if not is_ours(name) and name != text_column]
    fields = {name: next((cells[name] for cells in table if cells.get(name, "") != ""), "") for name in names}
    return _on_sheet(make_item(text, fields)._replace(annotation=annotation), rows[0].sheet)


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _details(cells: Mapping[str, Any]) -> dict[str, Any]:
    own = (name for name in cells if name in _DETAILS or name.startswith(_ENTITY_FIELD))
    details = {name.removeprefix(_ENTITY_FIELD): cells[name] for name in own if cells[name] != ""}
    for name in ("score", "duration_days"):
        if re.fullmatch(r"\d+\.?\d*(e-\d+)?", str(details.get(name)), re.IGNORECASE):
            details[name] = float(details[name])
    if str(details.get("historical")).lower() in ("true", "false"):
        details["historical"] = str(details["historical"]).lower() == "true"
    return details
