"""Reading Excel workbooks, with each cell as it was typed."""

import datetime
import itertools
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from medner_jax.errors import MednerError
from medner_jax.formats.reading import Reading
from medner_jax.formats.texts.tables import ROWS_ABOVE_HEADER, CoveredCell, ErrorCell, Row, header_index, under_header

MAX_WORKBOOK_BYTES = 8 * 2**30
MAX_SHARED_STRINGS_BYTES = 2**30

_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")  # A workbook's escape sequence for a control character.
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)["']""")

Merges = dict[int, dict[int, int]]
"""The merged ranges of a sheet, as {first row: {column: last row}}."""


def excel_rows(path: Path, reading: Reading) -> Iterator[tuple[str, Row]]:
    """Yield the rows of every visible sheet that has the text column, or of the sheet that `--sheet` names."""
    with _workbook(path, reading) as book:
        sheets = _chosen_sheets(book, reading)
        usable = [sheet for sheet in sheets if header_index(_first_rows(sheet, path), reading) is not None] or sheets[
            :1
        ]
        if reading.options.sheet is None:
            reading.note("sheets that are hidden or lack the text column, not read", len(book.worksheets) - len(usable))
        for sheet in usable:
            for place, row in under_header(_sheet_rows(sheet, path, _merged_ranges(sheet)), reading):
                named = len(usable) > 1 and "document" not in row.cells
                yield place, row._replace(sheet=sheet.title) if named else row


def bare_rows(path: Path, reading: Reading) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield the rows of every visible sheet as lists of cells, without looking for a header."""
    with _workbook(path, reading) as book:
        for sheet in _chosen_sheets(book, reading):
            yield from _sheet_rows(sheet, path)


@contextmanager
def _workbook(path: Path, reading: Reading) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            _check_size(zipfile.ZipFile(file), reading)
            yield _open(file, data_only=True)
        except (MednerError, MemoryError):
            raise
        except Exception:  # openpyxl lets through whatever its zip and XML readers raise.
            raise reading.error("This is not an .xlsx workbook, or it is damaged or has a password.") from None


def _open(file: BinaryIO, *, data_only: bool) -> Any:
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(file, read_only=True, data_only=data_only)
    reader.read_strings = lambda: _read_shared_strings(reader)
    with warnings.catch_warnings(action="ignore"):  # It warns about styles and extensions, which are not needed.
        reader.read()
    book = reader.wb
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs store wrong dimensions, and rows would be lost.
    return book


def _read_shared_strings(reader: Any) -> None:
    """Read the shared strings without unescaping them, so that they are treated like inline strings.

    openpyxl's own reader removes `x005F_`, so a literal `_x0041_` would later be unescaped to A.
    """
    from openpyxl.cell.text import Text
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    if part := reader.package.find(SHARED_STRINGS):
        with reader.archive.open(part.PartName[1:]) as source:
            for _, node in iterparse(source):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    reader.shared_strings.append(Text.from_tree(node).content)
                    node.clear()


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
        fault = "Every sheet is hidden, so name one with --sheet" if wanted is None else f"There is no sheet {wanted}"
        raise reading.error(f"{fault}. Its sheets are {', '.join(book.sheetnames)}.")
    return sheets


def _first_rows(sheet: Any, path: Path) -> list[Sequence[Any]]:
    return [cells for _, cells in itertools.islice(_sheet_rows(sheet, path), ROWS_ABOVE_HEADER)]


def _formula_rows(path: Path, title: str) -> Iterator[tuple[int, Sequence[Any]]]:
    with path.open("rb") as file:
        yield from enumerate(_open(file, data_only=False)[title].iter_rows(), start=1)


def _merged_ranges(sheet: Any) -> Merges:
    """Find the merged ranges in the sheet's XML. They follow the rows, and openpyxl's streaming reader skips them."""
    from openpyxl.utils import column_index_from_string

    merges: Merges = defaultdict(dict)
    with sheet._get_source() as source:
        overlap = b""
        while block := source.read(2**20):
            for column, first, last in _MERGE.findall(overlap + block):
                merges[int(first)][column_index_from_string(column.decode()) - 1] = int(last)
            overlap = block[-100:]
    return merges


def _sheet_rows(sheet: Any, path: Path, merges: Merges | None = None) -> Iterator[tuple[str, Sequence[Any]]]:
    formula_rows, filled_to = _formula_rows(path, sheet.title), 0
    covering: dict[int, tuple[int, CoveredCell]] = {}
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        # Scripts may store a text such as "=_=" as a formula with no result. Only then is the sheet read again.
        uncomputed = [cell.value is None and hasattr(cell, "row") and cell.data_type == "n" for cell in cells]
        if any(uncomputed):
            formulas = next(row for at, row in formula_rows if at == number)
            cells = [formula if use else cell for cell, formula, use in zip(cells, formulas, uncomputed, strict=True)]
        values = [_cell_value(cell) for cell in cells]
        covering = {column: cover for column, cover in covering.items() if cover[0] >= number}
        for column, (_, covered) in covering.items():
            values += [""] * (column + 1 - len(values))
            values[column] = covered
        for column, last in (merges or {}).get(number, {}).items():
            covering[column] = (last, covered := CoveredCell())
            covered.value = values[column] if column < len(values) else ""
        # Skip empty rows at the end of the sheet, because formatting alone can create a million of them.
        if any(value != "" for value in values):
            yield from ((f"sheet {sheet.title}, row {blank}", []) for blank in range(filled_to + 1, number))
            yield f"sheet {sheet.title}, row {number}", values
            filled_to = number


def _cell_value(cell: Any) -> Any:
    """Return the cell as it was typed: a string, or a number. An empty cell is an empty string."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":  # A formula's error, such as #N/A.
        return ErrorCell(value)
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    # The format 000 shows 7 as 007. `isinstance` would let True and False through.
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return value if isinstance(value, int | float) else str(value)
