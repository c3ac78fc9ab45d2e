"""Reading word lists. Each line has a word, and may also have its number, frequency, type or part of speech."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from medner_jax.config import ReadConfig
from medner_jax.formats.reading import Reading
from medner_jax.terms.dictionaries import HEADINGS, MAX_TERM_LENGTH, NUMBER
from medner_jax.terms.lexicon import lookup_key
from medner_jax.terms.rows import TermRow, read_rows, strip_frequency

_GAP = re.compile(r"[\s,，]+")
_MOST_COLUMNS = 20


def read_columns(path: str | Path) -> list[set[str]]:
    """Return each column as a set of lookup keys, without numbers and headings. The caller picks the word column."""
    reading = Reading(path, ReadConfig())
    rows = [row.cells for row in read_rows(reading, _split_plain)]
    if max(map(len, rows), default=0) > _MOST_COLUMNS:
        raise reading.error(f"A line has more than {_MOST_COLUMNS} entries. Write one word on each line.")
    columns = ({lookup_key(str(cell)) for cell in column} for column in itertools.zip_longest(*rows, fillvalue=""))
    return [
        {word for word in column - HEADINGS[0] if 0 < len(word) <= MAX_TERM_LENGTH and not NUMBER.fullmatch(word)}
        for column in columns
    ]


def _split_plain(rows: Sequence[TermRow]) -> list[TermRow]:
    """Split at spaces and commas only if most lines have them. Otherwise they are part of terms like "vitamin C"."""
    entries = [(place, line.strip()) for place, (line,) in rows]
    has_columns = 2 * sum(bool(_GAP.search(line)) for _, line in entries) > len(entries)
    return [TermRow(place, _GAP.split(line) if has_columns else [strip_frequency(line)]) for place, line in entries]
