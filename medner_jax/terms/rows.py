"""Reading the rows of a dictionary, a rule file or a word list, from a workbook, a CSV file or plain lines."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from medner_jax.formats.decoding import lines, open_text
from medner_jax.formats.reading import Reading
from medner_jax.formats.texts.excel import bare_rows

_FREQUENCY_AND_TAG = re.compile(r"([\s,，;]+[\d.]+(\s+[a-z]+)?|(?<=[^ -~])\s+[a-z]+)$")
_COMMENTED_HEADER = re.compile(r"\A#\s*(?=(term|word|entity|词语|术语|实体)[\t,])", re.IGNORECASE)


class TermRow(NamedTuple):
    place: str
    cells: list[str]


def read_rows(
    reading: Reading, split_plain: Callable[[Sequence[TermRow]], list[TermRow]], *, only_tabs: bool = False
) -> list[TermRow]:
    """Read a file's rows, skipping blank lines and comments.

    `split_plain` splits the lines of a text file that has no tabs and is not a .csv file. With `only_tabs`, quote marks
    and commas are ordinary characters, as they must be in a regular expression.
    """
    path = Path(reading.source).expanduser()
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        rows = (TermRow(place, list(map(str, cells))) for place, cells in bare_rows(path, reading))
        return [row for row in rows if is_entry("".join(row.cells))]
    with open_text(path, reading) as file:
        numbered = ((number, _COMMENTED_HEADER.sub("", line)) for number, line in lines(file, reading))
        whole = [TermRow(f"line {number}", [line.rstrip("\r\n")]) for number, line in numbered if is_entry(line)]
    if only_tabs or any("\t" in row.cells[0].strip() for row in whole):
        return [
            _split_quoted(row, "\t", reading)
            if row.cells[0][0] == '"' and not only_tabs
            else TermRow(row.place, row.cells[0].split("\t"))
            for row in whole
        ]
    return [_split_quoted(row, ",", reading) for row in whole] if path.suffix.lower() == ".csv" else split_plain(whole)


def strip_frequency(line: str) -> str:
    """Remove the frequency and the part of speech that a word list such as jieba's may have after a word."""
    return _FREQUENCY_AND_TAG.sub("", line.strip())


def is_entry(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _split_quoted(row: TermRow, delimiter: str, reading: Reading) -> TermRow:
    try:
        return TermRow(row.place, next(csv.reader(row.cells, delimiter=delimiter, strict=True)))
    except csv.Error:
        raise reading.error(
            "A quotation mark on this line is not closed. Keep an entry to one line.", row.place
        ) from None
