"""Reading CSV and TSV, and finding any table's header."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

from medner_jax.formats.decoding import MAX_RECORD_LENGTH, lines
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.formats.texts.columns import describe_missing_column, find_text_columns

ROWS_ABOVE_HEADER = 30
_QUOTE_IT = "Put the whole cell in quote marks, and double those inside it."
_NAME_IT = "Name the text's column with --text-column. If the file has no header row, add one."


class Row(NamedTuple):
    cells: dict[str, Any]
    text_columns: list[str]
    sheet: str | None = None
    """The sheet's name. It is set only if several sheets of a workbook are read."""


class CoveredCell(str):
    """An empty cell that is merged with a cell above it. `value` is the value of that cell."""

    value: Any


class ErrorCell(str):
    """A cell that holds a formula error, such as #N/A."""


def csv_rows(file: TextIO, reading: Reading, *, usual_delimiter: str) -> Iterator[tuple[str, Row]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    remaining = (line for _, line in lines(file, reading))
    top = list(itertools.islice(remaining, ROWS_ABOVE_HEADER))

    def fitness(delimiter: str) -> tuple[bool, int]:
        rows = [next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []) for line in top]
        header = header_index(rows, reading)
        return (False, max(map(len, rows[:3]), default=0)) if header is None else (True, len(rows[header]))

    fits = {delimiter: fitness(delimiter) for delimiter in dict.fromkeys(usual_delimiter + ",\t;|")}
    delimiter, (_, columns) = max(fits.items(), key=lambda item: item[1])
    # In a table typed as `id, text`, the spaces are not part of the cells.
    header = next((line for line in top if line.count(delimiter) == columns - 1), "")
    spaced = 0 < header.count(delimiter) == header.count(f"{delimiter} ")
    reader = csv.reader(itertools.chain(top, remaining), delimiter=delimiter, skipinitialspace=spaced, strict=True)

    def numbered() -> Iterator[tuple[str, Sequence[Any]]]:
        while True:
            place = f"line {reader.line_num + 1}"
            try:
                cells = next(reader, None)
            except csv.Error as error:
                raise reading.error(
                    f"A cell's quote marks are unclosed or misplaced ({error}). {_QUOTE_IT}", place
                ) from None
            if cells is None:
                return
            if delimiter == "\t" and _is_several_rows(cells):
                raise reading.error(
                    f"Quote marks join this row to the next, which looks like a row of its own. {_QUOTE_IT}", place
                )
            yield place, cells

    yield from under_header(numbered(), reading)


def _is_several_rows(cells: Sequence[str]) -> bool:
    """Return whether a parsed row looks like several TSV rows that stray quote marks have joined.

    TSV is often written without quoting, and a patient may open a quotation and not close it.
    """
    first, *others = (line.count("\t") for line in "\t".join(cells).split("\n"))
    return any("\t" in cell for cell in cells) and bool(others) and all(tabs == first for tabs in others)


def header_index(rows: Sequence[Sequence[Any]], reading: Reading) -> int | None:
    wanted = reading.options.text_columns
    filled = [sum(cell != "" for cell in cells) for cells in rows]
    candidates = [index for index, cells in enumerate(rows) if find_text_columns(map(str, cells), wanted)]
    if not wanted:
        # If an earlier row has as many filled cells, a word such as 文本 is a value, not a column name.
        candidates = [index for index in candidates if max(filled[:index], default=0) < max(filled[index], 2)]
    # A title may also match a column name, so prefer a row with more than one filled cell.
    return min(candidates, key=lambda index: filled[index] == 1, default=None)


def under_header(rows: Iterable[tuple[str, Sequence[Any]]], reading: Reading) -> Iterator[tuple[str, Row]]:
    rows = iter(rows)
    top = list(itertools.islice(rows, ROWS_ABOVE_HEADER))
    filled = [cells for _, cells in top if any(str(cell).strip() for cell in cells)]
    if not filled:
        return
    index = header_index([cells for _, cells in top], reading)
    if index is None:
        likeliest = max(filled[:3], key=lambda cells: sum(cell != "" for cell in cells))
        fault = describe_missing_column(map(str, likeliest), reading.options.text_columns, may_be_data=True)
        raise reading.error(f"{fault} {_NAME_IT}")
    reading.note("rows above the header, not read", sum(any(cell != "" for cell in cells) for _, cells in top[:index]))
    names, unnamed = _column_names(top[index][1])
    text_columns = find_text_columns(names, reading.options.text_columns) or []

    def row(cells: Sequence[Any]) -> Row:
        if any(str(cell).strip() for cell in cells[len(names) :]):
            raise BadRecord(
                f"The row has {len(cells)} cells, and the header {len(names)}.",
                "Give every column a name, and put quote marks around any cell that holds the separator.",
            )
        named = {}
        for name, cell in itertools.zip_longest(names, cells[: len(names)], fillvalue=""):
            if name in text_columns and isinstance(cell, ErrorCell):
                raise BadRecord(f"The text's cell holds the formula error {cell}.", "Correct or empty the cell.")
            if isinstance(cell, CoveredCell):  # A merged text is read once. Other merged cells apply to every row.
                cell = "" if name in text_columns else cell.value
            if cell != "" or name not in unnamed:
                named[name] = str(cell) if isinstance(cell, ErrorCell) else cell
        return Row(named, text_columns)

    yield from reading.each(itertools.chain(top[index + 1 :], rows), row)


def _column_names(header: Sequence[Any]) -> tuple[list[str], set[str]]:
    """Return unique column names, and the set of those that were generated for unnamed columns."""
    names: dict[str, None] = {}
    unnamed = set()
    for number, cell in enumerate(header, start=1):
        name = str(cell).strip() or f"column_{number}"
        while name in names:
            name += f"_{number}"
        names[name] = None
        if not str(cell).strip():
            unnamed.add(name)
    return list(names), unnamed
