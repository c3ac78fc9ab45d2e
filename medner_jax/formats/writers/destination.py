"""Opening an output safely: never over an input, and always in UTF-8."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from medner_jax.errors import MednerError


def check_writable(path: Path, *, overwrite: bool, inputs: Sequence[str | Path]) -> None:
    for source in (Path(each).expanduser() for each in inputs):
        if path.exists() and _reads_file(source, path):
            raise MednerError(f"{path} is also an input, and would be lost. Choose another output path.")
        if source.is_dir() and path.resolve().is_relative_to(source.resolve()):
            raise MednerError(
                f"{path} is inside the input folder {source}, and would be read as data. Write it elsewhere."
            )
    if path.exists() and not path.is_file():
        raise MednerError(f"{path} is not a regular file. Name a file, or - for standard output.")
    if path.exists() and not overwrite:
        raise MednerError(f"{path} exists. Pass --overwrite (in Python, overwrite=True) to replace it.")
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise MednerError(f"Cannot write {path}: {nearest} is not a folder that you can write in.")


def _reads_file(source: Path, path: Path) -> bool:
    """Return whether reading `source` reads `path`: directly, by a link, as standard input or in a brat pair."""
    if str(source) == "-":
        return os.path.samestat(os.fstat(0), path.stat())
    is_brat = source.suffix in (".txt", ".ann") and source.with_suffix(".ann").exists()
    files = [source.with_suffix(".txt"), source.with_suffix(".ann")] if is_brat else [source]
    return any(file.exists() and path.samefile(file) for file in files)


def utf8_file(path: Path, mode: str) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="backslashreplace", newline="")  # type: ignore[return-value]


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """Yield standard output, set to UTF-8 in every locale. On Chinese Windows, a pipe would otherwise use GBK."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    yield sys.stdout
    sys.stdout.flush()
