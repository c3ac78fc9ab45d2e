"""Where the package keeps things, and writing so that a file is whole or absent."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from medner_jax.errors import MednerError


def cache_folder(name: str) -> Path:
    """A folder that only this user can read: compiled programs are trusted code."""
    folder = Path(os.environ.get("MEDNER_CACHE") or platformdirs.user_cache_dir("medner-jax")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def remove(path: Path) -> None:
    """Removes a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def replace(finished: Path, path: Path) -> None:
    if finished.is_dir():
        remove(path)
    elif path.exists():
        shutil.copymode(path, finished)  # A file that its owner made private stays private.
    finished.replace(path)


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which takes the place of `path` once it is complete.

    Until then it lies in a folder that only this user can open, so even a kill leaves nothing for others to read.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    private = Path(tempfile.mkdtemp(".tmp", f".{path.name[:50]}.", path.parent))
    try:
        yield private / path.name
        replace(private / path.name, path)
    finally:
        remove(private)


@contextmanager
def locking(paths: Iterable[Path]) -> Iterator[None]:
    """Waits until no other command is changing these files. The fixed order keeps two from waiting for each other."""
    from filelock import FileLock

    with ExitStack() as locks:
        for path in sorted({path.expanduser().resolve() for path in paths}):
            locks.enter_context(FileLock(path.with_name(f".{path.name}.lock")))
        yield


def write_json(path: Path, value: Any) -> None:
    with publishing(path) as scratch:
        text = json.dumps(value, ensure_ascii=False, indent=2) + "\n"
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_json(path: Path) -> dict[str, Any]:
    """One of the package's own small files, or an encoder's."""
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise MednerError(f"{path} is damaged ({error}). Copy or download it again.") from None
    if not isinstance(value, dict):
        raise MednerError(f"{path} is damaged (it holds no JSON object). Copy or download it again.")
    return value
