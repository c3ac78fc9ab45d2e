"""Writing CSV and Excel so that Excel shows what was written: no formulas, no lost rows."""

import csv
import itertools
import json
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from medner_jax.formats.annotated.entity_rows import ALWAYS, is_ours
from medner_jax.formats.json_text import dumps
from medner_jax.formats.provenance import KEY as PROVENANCE
from medner_jax.formats.writers.entity_rows import rows_of
from medner_jax.formats.writers.losses import Losses
from medner_jax.records import Document
from medner_jax.records.review import REVIEWED
from medner_jax.text import as_text_in_csv

SHEET_ROWS = 1_048_576

_SHEET_COLUMNS = 16_384
_CELL_UNITS = 32_767
_LARGEST_EXACT = 10**15  # Excel keeps 15 digits, and an identity number has 18.
_WIDTHS = {"text": 60, "entity": 20, "label": 14, "passage": 60, "present": 40, "denied": 24}


class Table(NamedTuple):
    header: list[str]
    sheets: Iterator[Iterator[list[Any]]]


class Spool(AbstractContextManager["Spool"]):
    """Buffers rows in a temporary file, because the header is known only after the last row.

    If `folder` is None (for standard output), a sheet has no row limit.
    """

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="\n", dir=folder)  # noqa: SIM115
        self._most_rows = SHEET_ROWS if folder else math.inf
        self._sizes = [0]
        self.columns: dict[str, None] = {}

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add rows, keeping them together on one sheet if they fit on one."""
        sizes = self._sizes
        if sizes[-1] and sizes[-1] + len(rows) >= self._most_rows:
            sizes.append(0)
        for row in rows:
            if sizes[-1] + 1 >= self._most_rows:
                sizes.append(0)
            sizes[-1] += 1
            self.columns |= dict.fromkeys(row)
            self._file.write(dumps(row) + "\n")

    def table(self, titles: Mapping[str, str]) -> Table:
        """Return the buffered rows as a Table. `titles` maps each key to write to its column title."""
        self._file.seek(0)
        cells = (list(map(row.get, titles)) for row in map(json.loads, self._file))
        return Table(list(titles.values()), (itertools.islice(cells, size) for size in self._sizes))


def entity_table(documents: Iterable[Document], spool: Spool, losses: Losses) -> Table:
    for number, document in enumerate(documents, start=1):
        losses.unannotated(document)
        spool.add(list(rows_of(number, document)))
    theirs = [name for name in spool.columns if not is_ours(name) and name not in (REVIEWED, PROVENANCE)]
    columns = sorted(spool.columns, key=lambda name: name in (REVIEWED, PROVENANCE))
    return spool.table({name: name for name in ["document", *theirs, *ALWAYS, *columns]})


def write_csv(
    table: Table,
    open_sheet: Callable[[int], AbstractContextManager[TextIO]],
    losses: Losses,
    format_name: str,
    *,
    to_file: bool,
) -> None:
    """Write the table as CSV or TSV. `open_sheet` opens the file for sheet 1, 2 and so on."""

    def cell(value: Any) -> Any:
        if value is None or type(value) in (int, float):
            return value
        return as_text_in_csv(losses.encodable(value if isinstance(value, str) else dumps(value)))

    for number, rows in enumerate(table.sheets, start=1):
        with open_sheet(number) as file:
            file.write("\ufeff" if to_file else "")  # Without it, Excel reads UTF-8 as the local code page.
            # Quote all text, so that a cell stays whole in locales where Excel splits at semicolons.
            writer = csv.writer(file, delimiter="," if format_name == "csv" else "\t", quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows(map(cell, row) for row in itertools.chain([table.header], rows))


def write_excel(tables: Mapping[str, Table], path: Path, losses: Losses) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix=".", suffix=".tmp", dir=path.parent) as scratch:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        bold = book.add_format({"bold": True})
        for title, (header, sheets) in tables.items():
            losses.add("columns past Excel's last", max(len(header) - _SHEET_COLUMNS, 0))
            for number, rows in enumerate(sheets, start=1):
                sheet = book.add_worksheet(title if number == 1 else f"{title} {number}")
                sheet.freeze_panes(1, 0)
                sheet.set_row(0, None, bold)
                _fill(sheet, header[:_SHEET_COLUMNS], rows, losses)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _fill(sheet: Any, header: list[str], rows: Iterable[list[Any]], losses: Losses) -> None:
    for column, name in enumerate(header):
        sheet.set_column(column, column, _WIDTHS.get(name, 12))
    for index, row in enumerate(itertools.chain([header], rows)):
        for column, value in enumerate(row[: len(header)]):
            if value is not None and value != "":
                _write_cell(sheet, index, column, value, losses)
    sheet.autofilter(0, 0, index, len(header) - 1)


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
