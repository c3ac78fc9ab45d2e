"""File helpers: the cache folder, atomic writes, locks and JSON files."""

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
    """Create and return a cache folder that only this user can open, because cached programs are run unchecked."""
    folder = Path(os.environ.get("MEDNER_CACHE") or platformdirs.user_cache_dir("medner-jax")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def remove(path: Path) -> None:
    """Remove a file or a folder, if it exists."""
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
    """Yield a temporary path for a file or folder, and move it to `path` if the block succeeds.

    The temporary path is in a folder that only this user can open, so even a killed process leaves nothing for others
    to read.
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
    """Lock these files against other commands, waiting if needed. Locks are taken in sorted order to avoid deadlock."""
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
    """Read a small JSON object, such as a run's or an encoder's config. Raise MednerError if the file is damaged."""
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise MednerError(f"{path} is damaged ({error}). Copy or download it again.") from None
    if not isinstance(value, dict):
        raise MednerError(f"{path} is damaged (it holds no JSON object). Copy or download it again.")
    return value
