"""Writing CSV and Excel so that Excel shows what was written: no formulas, no lost rows."""

import csv
import itertools
import json
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TextIO

from medner_jax.documents import Document
from medner_jax.formats.entity_rows import ALWAYS, as_text_in_csv, is_ours, rows_of
from medner_jax.formats.json_text import dumps
from medner_jax.formats.losses import Losses

SHEET_ROWS = 1_048_576

_SHEET_COLUMNS = 16_384
_CELL_UNITS = 32_767
_LARGEST_EXACT = 10**15  # Excel keeps 15 digits, and an identity number has 18.
_WIDTHS = {"text": 60, "entity": 20, "label": 14}

Sheets = tuple[list[str], Iterator[Iterator[list[Any]]]]


@contextmanager
def _sheets(documents: Iterable[Document], losses: Losses, folder: Path | None, most_rows: float) -> Iterator[Sheets]:
    """The header, and the rows of each sheet. The header needs every row, so they wait in a nameless file."""
    columns: dict[str, None] = {}
    sizes = [0]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="\n", dir=folder) as waiting:
        for number, document in enumerate(documents, start=1):
            losses.unannotated(document)
            rows = list(rows_of(number, document))
            if sizes[-1] and sizes[-1] + len(rows) >= most_rows:
                sizes.append(0)  # A text's rows stay on one sheet, if they fit on one.
            for row in rows:
                if sizes[-1] + 1 >= most_rows:
                    sizes.append(0)
                sizes[-1] += 1
                columns |= dict.fromkeys(row)
                waiting.write(dumps(row) + "\n")
        theirs = [name for name in columns if not is_ours(name)]
        header = list(dict.fromkeys(["document", *theirs, *ALWAYS, *columns]))
        waiting.seek(0)
        cells = ([row.get(name) for name in header] for row in map(json.loads, waiting))
        yield header, (itertools.islice(cells, size) for size in sizes)


def write_csv(
    documents: Iterable[Document],
    open_sheet: Callable[[int], AbstractContextManager[TextIO]],
    losses: Losses,
    *,
    delimiter: str,
    folder: Path | None,
) -> None:
    """`open_sheet` gives the file for sheet 1, 2 and so on. With no `folder` the output is a pipe, and never full."""

    def cell(value: Any) -> Any:
        if value is None or type(value) in (int, float):
            return value
        return as_text_in_csv(losses.encodable(value if isinstance(value, str) else dumps(value)))

    with _sheets(documents, losses, folder, SHEET_ROWS if folder else math.inf) as (header, sheets):
        for number, rows in enumerate(sheets, start=1):
            with open_sheet(number) as file:
                file.write("\ufeff" if folder else "")  # Without it, Excel reads UTF-8 as the local code page.
                # Quoting all text keeps it whole where Excel splits at semicolons.
                writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
                writer.writerows(map(cell, row) for row in itertools.chain([header], rows))


def write_excel(documents: Iterable[Document], path: Path, losses: Losses) -> None:
    import xlsxwriter

    with (
        _sheets(documents, losses, path.parent, SHEET_ROWS) as (header, sheets),
        tempfile.TemporaryDirectory(prefix=".", suffix=".tmp", dir=path.parent) as scratch,
    ):
        losses.add("columns past Excel's last", max(len(header) - _SHEET_COLUMNS, 0))
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        bold = book.add_format({"bold": True})
        for number, rows in enumerate(sheets, start=1):
            sheet = book.add_worksheet("entities" if number == 1 else f"entities {number}")
            sheet.freeze_panes(1, 0)
            sheet.set_row(0, None, bold)
            for column, name in enumerate(header[:_SHEET_COLUMNS]):
                sheet.set_column(column, column, _WIDTHS.get(name, 12))
            for index, row in enumerate(itertools.chain([header], rows)):
                for column, value in enumerate(row[:_SHEET_COLUMNS]):
                    if value is not None and value != "":
                        _write_cell(sheet, index, column, value, losses)
            sheet.autofilter(0, 0, index, min(len(header), _SHEET_COLUMNS) - 1)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_cell(sheet: Any, row: int, column: int, value: Any, losses: Losses) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float) and abs(value) < _LARGEST_EXACT:
        sheet.write_number(row, column, value)
    else:
        text = losses.encodable(value if isinstance(value, str) else dumps(value))
        if len(text) > _CELL_UNITS // 2 and len(units := text.encode("utf-16-le")) > 2 * _CELL_UNITS:
            text = units[: 2 * _CELL_UNITS].decode("utf-16-le", "ignore")
            losses.add(f"cells cut at Excel's {_CELL_UNITS:,} characters")
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(
                row, column, text[:1], text[1:2], text[2:]
            )  # XlsxWriter would take it for its own XML.
        else:
            sheet.write_string(row, column, text)
