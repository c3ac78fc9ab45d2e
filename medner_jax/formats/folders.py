"""Which of a folder's entries are data."""

import re
from collections.abc import Iterator
from pathlib import Path

_NOT_DATA = re.compile(
    r"[.~].*|__MACOSX|Thumbs\.db|desktop\.ini|(README|SOURCE|NOTICE|.*LICEN[SC]E|.*SUMS)(\..*)?"
    r"|.*\.(md|conf|py|ipynb|sh|log|bak|html|png|jpg)",
    re.IGNORECASE,
)


def data_entries(folder: Path) -> list[Path]:
    """Files and folders in natural order (2 before 10), with a brat pair represented by its `.ann`."""
    entries = [entry for entry in folder.iterdir() if not _NOT_DATA.fullmatch(entry.name)]
    paired = {entry.with_suffix(".txt") for entry in entries if entry.suffix == ".ann"}
    return sorted((entry for entry in entries if entry not in paired), key=_natural)


def data_files(folder: Path) -> Iterator[Path]:
    for entry in data_entries(folder):
        if not entry.is_dir():
            yield entry
        elif not folder.resolve().is_relative_to(entry.resolve()):  # A link back up would never end.
            yield from data_files(entry)


def _natural(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path.name))]
