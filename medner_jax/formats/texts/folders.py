"""Finding the data files in a folder."""

import re
from pathlib import Path

_LITTER = re.compile(r"[.~].*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_NOT_DATA = re.compile(
    r"(README|.*LICEN[SC]E|.*SUMS)(\.txt)?|.*\.(md|conf|py|ipynb|sh|log|bak|html|png|jpg)", re.IGNORECASE
)


def data_entries(folder: Path) -> list[Path]:
    """List the data files and subfolders in natural order (2 before 10). A brat pair is listed by its `.ann` file."""
    entries = [e for e in folder.iterdir() if not _LITTER.fullmatch(e.name) and not _NOT_DATA.fullmatch(e.name)]
    paired = {entry.with_suffix(".txt") for entry in entries if entry.suffix == ".ann"}
    return sorted((entry for entry in entries if entry not in paired), key=_natural_sort_key)


def data_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the data files at any depth, and separately the other files, such as documentation."""
    files, others = [], [e for e in folder.iterdir() if _NOT_DATA.fullmatch(e.name) and not _LITTER.fullmatch(e.name)]
    for entry in data_entries(folder):
        if not entry.is_dir():
            files.append(entry)
        elif not folder.resolve().is_relative_to(entry.resolve()):  # A link to a parent would recurse forever.
            inner_files, inner_others = data_files(entry)
            files += inner_files
            others += inner_others
    return files, others


def _natural_sort_key(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", path.name))]
