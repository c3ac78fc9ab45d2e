"""Which of a folder's entries are data."""

import re
from pathlib import Path

_LITTER = re.compile(r"[.~].*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"(README|.*LICEN[SC]E|.*SUMS)(\.txt)?|.*\.(md|conf|py|ipynb|sh|log|bak|html|png|jpg)", re.IGNORECASE
)


def data_entries(folder: Path) -> list[Path]:
    """Files and folders in natural order (2 before 10), with a brat pair represented by its `.ann`."""
    entries = [e for e in folder.iterdir() if not _LITTER.fullmatch(e.name) and not _NOT_DATA.fullmatch(e.name)]
    paired = {entry.with_suffix(".txt") for entry in entries if entry.suffix == ".ann"}
    return sorted((entry for entry in entries if entry not in paired), key=_natural)


def data_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The data files at any depth, and the documentation and the like that lie among them."""
    files, others = [], [e for e in folder.iterdir() if _NOT_DATA.fullmatch(e.name) and not _LITTER.fullmatch(e.name)]
    for entry in data_entries(folder):
        if not entry.is_dir():
            files.append(entry)
        elif not folder.resolve().is_relative_to(entry.resolve()):  # A link back up would never end.
            inner_files, inner_others = data_files(entry)
            files += inner_files
            others += inner_others
    return files, others


def _natural(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path.name))]
