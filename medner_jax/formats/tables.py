"""Reading CSV, TSV and Excel: finding the header, and keeping each cell as it was typed."""

import csv
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from medner_jax.errors import MednerError
from medner_jax.formats.decoding import MAX_RECORD_LENGTH, lines
from medner_jax.formats.items import find_text_columns, missing_text
from medner_jax.formats.reading import BadRecord, Reading

MAX_WORKBOOK_BYTES = 8 * 2**30
MAX_SHARED_STRINGS_BYTES = 2**30

_ROWS_ABOVE_HEADER = 30
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")  # How a workbook spells a control character.
_NAME_IT = "Name the text's column with --text-column. If the file has no header row, add one."


class Row(NamedTuple):
    cells: dict[str, Any]
    text_columns: list[str]


def csv_rows(file: TextIO, reading: Reading, *, usual_delimiter: str) -> Iterator[tuple[str, Row]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    remaining = (line for _, line in lines(file, reading))
    top = list(itertools.islice(remaining, _ROWS_ABOVE_HEADER))

    def fitness(delimiter: str) -> tuple[bool, int]:
        rows = [next(csv.reader([line[:10_000]], delimiter=delimiter), []) for line in top]
        header = _header_index(rows, reading)
        return (False, max(map(len, rows[:3]), default=0)) if header is None else (True, len(rows[header]))

    delimiter = max(dict.fromkeys(usual_delimiter + ",\t;|"), key=fitness)
    reader = csv.reader(itertools.chain(top, remaining), delimiter=delimiter, strict=True)

    def numbered() -> Iterator[tuple[str, Sequence[Any]]]:
        while True:
            place = f"line {reader.line_num + 1}"
            try:
                yield place, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                raise reading.error(
                    f"A cell's quote marks are unclosed or misplaced ({error}). Put the whole cell in quote marks, "
                    "and double those inside it.",
                    place,
                ) from None

    yield from _under_header(numbered(), reading)


def excel_rows(path: Path, reading: Reading) -> Iterator[tuple[str, Row]]:
    """Every visible sheet that has the text column, or the one that `--sheet` names."""
    import openpyxl

    with path.open("rb") as file:
        try:
            _check_size(zipfile.ZipFile(file), reading)
            with warnings.catch_warnings(action="ignore"):  # About styles and extensions that are not needed.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = _chosen_sheets(book, reading)
            usable = [sheet for sheet in sheets if _header_index(_top(sheet), reading) is not None] or sheets[:1]
            reading.note("sheets without the text column, not read", len(sheets) - len(usable))
            for sheet in usable:
                for place, row in _under_header(_sheet_rows(sheet), reading):
                    named = len(usable) > 1 and "document" not in row.cells
                    yield place, row._replace(cells={"sheet": sheet.title} | row.cells) if named else row
        except (MednerError, MemoryError):
            raise
        except Exception:  # openpyxl lets through whatever its zip and XML readers raise.
            raise reading.error("This is not an .xlsx workbook, or it is damaged or has a password.") from None


def _check_size(archive: zipfile.ZipFile, reading: Reading) -> None:
    entries = archive.infolist()
    held_in_memory = sum(entry.file_size for entry in entries if "/worksheets/" not in entry.filename)
    if held_in_memory > MAX_SHARED_STRINGS_BYTES or sum(entry.file_size for entry in entries) > MAX_WORKBOOK_BYTES:
        raise reading.error(
            "The workbook unpacks to more than the limit of 1 GiB of text or 8 GiB in all. Save it as CSV."
        )


def _chosen_sheets(book: Any, reading: Reading) -> list[Any]:
    wanted = reading.options.sheet
    sheets = [s for s in book.worksheets if (s.sheet_state == "visible" if wanted is None else s.title == wanted)]
    if not sheets:
        raise reading.error(f"There is no sheet {wanted}. Its sheets are {', '.join(book.sheetnames)}.")
    return sheets


def _top(sheet: Any) -> list[Sequence[Any]]:
    return [cells for _, cells in itertools.islice(_sheet_rows(sheet), _ROWS_ABOVE_HEADER)]


def _sheet_rows(sheet: Any) -> Iterator[tuple[str, Sequence[Any]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly, and rows would be lost.
    filled_to = 0
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        values = [_as_typed(cell) for cell in cells]
        # Empty rows count only between others: formatting alone can make a million of them at the end.
        if any(value != "" for value in values):
            yield from ((f"sheet {sheet.title}, row {blank}", []) for blank in range(filled_to + 1, number))
            yield f"sheet {sheet.title}, row {number}", values
            filled_to = number


def _as_typed(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return value if isinstance(value, int | float) else "" if value is None else str(value)


def _header_index(rows: Sequence[Sequence[Any]], reading: Reading) -> int | None:
    named = (find_text_columns(map(str, cells), reading.options.text_columns) for cells in rows)
    candidates = [index for index, columns in enumerate(named) if columns]
    # A title can be a column's name too, but it stands alone in its row.
    return min(candidates, key=lambda index: sum(cell != "" for cell in rows[index]) == 1, default=None)


def _under_header(rows: Iterable[tuple[str, Sequence[Any]]], reading: Reading) -> Iterator[tuple[str, Row]]:
    rows = iter(rows)
    top = list(itertools.islice(rows, _ROWS_ABOVE_HEADER))
    filled = [cells for _, cells in top if any(str(cell).strip() for cell in cells)]
    if not filled:
        return
    index = _header_index([cells for _, cells in top], reading)
    if index is None:
        likeliest = max(filled[:3], key=lambda cells: sum(cell != "" for cell in cells))
        raise reading.error(f"{missing_text(map(str, likeliest), reading.options.text_columns)} {_NAME_IT}")
    reading.note("rows above the header, not read", sum(any(cell != "" for cell in cells) for _, cells in top[:index]))
    names, unnamed = _column_names(top[index][1])
    text_columns = find_text_columns(names, reading.options.text_columns) or []

    def row(cells: Sequence[Any]) -> Row:
        if any(str(cell).strip() for cell in cells[len(names) :]):
            raise BadRecord(
                f"The row has {len(cells)} cells, and the header {len(names)}.",
                "Give every column a name, and put quote marks around any cell that holds the separator.",
            )
        pairs = itertools.zip_longest(names, cells[: len(names)], fillvalue="")
        return Row({name: cell for name, cell in pairs if cell != "" or name not in unnamed}, text_columns)

    yield from reading.each(itertools.chain(top[index + 1 :], rows), row)


def _column_names(header: Sequence[Any]) -> tuple[list[str], set[str]]:
    """Distinct names, and which of them were made up for a column that had none."""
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
