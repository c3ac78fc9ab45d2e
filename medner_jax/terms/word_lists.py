"""Word lists: a word on each line, perhaps beside its number, frequency, type or part of speech."""

import csv
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from medner_jax.config import ReadConfig
from medner_jax.formats.reading import Reading
from medner_jax.formats.texts.excel import bare_rows
from medner_jax.terms.dictionaries import HEADINGS, MAX_TERM_LENGTH, NUMBER, entry_lines
from medner_jax.terms.lexicon import lookup_key

_GAP = re.compile(r"[\s,，]+")
_TRAILING = re.compile(r"(\s[\d.]+(\s[a-z]+)?|(?<=[^ -~])\s[a-z]+)$")  # jieba's frequency and tag are both optional.
_MOST_COLUMNS = 20


def read_columns(path: str | Path) -> list[set[str]]:
    """Each column's cells as lookup keys, without numbers and headings. The caller tells which has the words."""
    reading, file = Reading(path, ReadConfig()), Path(path).expanduser()
    rows = [cells for _, cells in bare_rows(file, reading)] if file.suffix.lower() == ".xlsx" else _rows(file, reading)
    if max(map(len, rows), default=0) > _MOST_COLUMNS:
        raise reading.error(f"A line has more than {_MOST_COLUMNS} entries. Write one word on each line.")
    columns = ({lookup_key(str(cell)) for cell in column} for column in itertools.zip_longest(*rows, fillvalue=""))
    return [
        {word for word in column - HEADINGS[0] if 0 < len(word) <= MAX_TERM_LENGTH and not NUMBER.fullmatch(word)}
        for column in columns
    ]


def _rows(path: Path, reading: Reading) -> list[Sequence[str]]:
    entries = [line.strip() for _, line in entry_lines(path, reading)]
    if any("\t" in entry for entry in entries):
        return [[cell.strip('"') for cell in entry.split("\t")] for entry in entries]
    if path.suffix.lower() == ".csv":
        return [next(csv.reader([entry[: csv.field_size_limit()]])) for entry in entries]
    # A few lines with spaces may be terms like "vitamin C".
    has_columns = 2 * sum(bool(_GAP.search(entry)) for entry in entries) > len(entries)
    return [_GAP.split(entry) if has_columns else [_TRAILING.sub("", entry)] for entry in entries]
