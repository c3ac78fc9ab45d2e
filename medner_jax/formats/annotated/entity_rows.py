"""Reading tables, including those with one row for each entity. `writers/entity_rows.py` writes that layout."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from medner_jax.formats.annotated.dialects import make_mark, offset
from medner_jax.formats.annotated.items import Item, make_item, plain_item
from medner_jax.formats.annotated.offsets import ANY, Marked, Usual
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.formats.texts.tables import Row
from medner_jax.records import DETAIL_TYPES, Origin
from medner_jax.text import FORMULA

ALWAYS = ("text", "start", "end", "label", "entity")
ENTITY_FIELD_PREFIX = "entity_"
_OURS = frozenset({"document", "text_start", *ALWAYS, *DETAIL_TYPES})


def is_ours(column: str) -> bool:
    return column in _OURS or column.startswith(ENTITY_FIELD_PREFIX)


def table_items(
    rows: Iterable[tuple[str, Row]], reading: Reading, *, from_csv: bool, with_annotations: bool
) -> Iterator[tuple[str, Item]]:
    """Yield an item for each row of a table.

    If annotations are wanted and there are start, end and label columns, each row is an entity, and the rows of one
    text form one item.
    """

    def owner(placed: tuple[str, Row]) -> Any:
        cells, text_columns, sheet = placed[1]
        if not ({"start", "end", "label"} <= cells.keys() and len(text_columns) == 1):
            return None
        return (cells["document"],) if "document" in cells else (sheet, cells.get("id"), cells[text_columns[0]])

    rows = _fill_dialogue_ids(rows, reading)
    if not with_annotations:
        yield from reading.each(rows, _plain_item)
        return
    # Group over the whole table, because a text's rows are not adjacent if the user sorted the sheet.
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
    # Restore the original order of the documents, which matters for a dialogue's turns.
    if len(numbers) == len(grouped) and all(map(str.isdecimal, numbers.values())):
        grouped = dict(sorted(grouped.items(), key=lambda item: (len(numbers[item[0]]), numbers[item[0]])))
    groups = ((group[0][0], (key, [row for _, row in group])) for key, group in grouped.items())
    yield from reading.each(
        groups, lambda pair: _plain_item(pair[1][0]) if isinstance(pair[0], str) else _item_from_rows(pair[1], from_csv)
    )


def _plain_item(row: Row) -> Item:
    return _set_sheet(plain_item(row.cells, row.text_columns), row.sheet)


def _set_sheet(item: Item, sheet: str | None) -> Item:
    return item._replace(document=dataclasses.replace(item.document, origin=Origin(sheet=sheet))) if sheet else item


def _fill_dialogue_ids(rows: Iterable[tuple[str, Row]], reading: Reading) -> Iterator[tuple[str, Row]]:
    """Fill a turn's blank dialogue or speaker cell from the row above. Merged cells look like this in a CSV file.

    Our own tables (with a `document` column) repeat both on every row, so they are left unchanged.
    """
    dialogue, speaker, sheet = "", "", None
    for place, row in rows:
        cells = row.cells
        if {"dialogue", "speaker"} <= cells.keys() and not {"document", "entity"} <= cells.keys():
            own_dialogue, own_speaker = (
                cells[name] if str(cells[name]).strip() else "" for name in ("dialogue", "speaker")
            )
            if row.sheet != sheet or own_dialogue not in ("", dialogue):
                dialogue, speaker, sheet = own_dialogue, "", row.sheet
            speaker = speaker if own_speaker == "" else own_speaker
            has_turn = own_speaker != "" or any(str(cells[name]).strip() for name in row.text_columns)
            if has_turn and dialogue != "" and (own_dialogue, own_speaker) != (dialogue, speaker):
                reading.note("rows without a dialogue or speaker, taken to go on with the one above")
                row = row._replace(cells=cells | {"dialogue": dialogue, "speaker": speaker})
        yield place, row


def _item_from_rows(rows: list[Row], from_csv: bool) -> Item:
    text_column = rows[0].text_columns[0]
    written_here = {"document", "entity"} <= rows[0].cells.keys()
    table = [
        {name: _unescape_formula(cell) if from_csv and written_here else cell for name, cell in row.cells.items()}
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
    return _set_sheet(make_item(text, fields)._replace(annotation=annotation), rows[0].sheet)


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _details(cells: Mapping[str, Any]) -> dict[str, Any]:
    own = (name for name in cells if name in DETAIL_TYPES or name.startswith(ENTITY_FIELD_PREFIX))
    details = {name.removeprefix(ENTITY_FIELD_PREFIX): cells[name] for name in own if cells[name] != ""}
    return {name: _parse_cell(cell, DETAIL_TYPES.get(name)) for name, cell in details.items()}


def _parse_cell(cell: Any, kind: type | None) -> Any:
    """Convert a cell to a float or bool, since CSV holds only strings. A cell that does not fit is left unchanged."""
    if kind is float and re.fullmatch(r"\d+\.?\d*(e-\d+)?", str(cell), re.IGNORECASE):
        return float(cell)
    return {"true": True, "false": False}.get(str(cell).lower(), cell) if kind is bool else cell
