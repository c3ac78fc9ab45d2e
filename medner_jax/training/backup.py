"""Backups of a run on slow or unreliable storage, such as a mounted Google Drive.

Two archives are overwritten in turn, so if a disconnect leaves one half uploaded, the other is still intact. No file is
deleted, because deleted files would fill Drive's trash.
"""

import contextlib
import os
import zipfile
import zlib
from pathlib import Path

from medner_jax.errors import MednerError
from medner_jax.files import remove
from medner_jax.progress import say

FINISHED = 10**15

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, FileNotFoundError)
_SMALL_FILES = (".gitignore", "config.json", "metrics.jsonl", "curves.png", "results.json")


class Backup:
    def __init__(self, folder: Path, run: Path) -> None:
        self._folder, self._run = folder, run
        self._archives = [folder / "run-a.zip", folder / "run-b.zip"]
        self._damaged: set[Path] = set()
        if folder.resolve().is_relative_to(run.resolve()):
            raise MednerError(f"--backup {folder} is inside the run folder. Give a folder on other storage.")

    def require_writable(self) -> None:
        """Raise now if the backup folder is not writable, rather than at the first checkpoint."""
        self._folder.mkdir(parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            raise MednerError(f"--backup {self._folder} is not a folder that you can write in.")

    @property
    def step(self) -> int:
        """The training step of the newest backup.

        It is 0 if there is none, and FINISHED if it holds the final model.
        """
        return max(map(_step, self._newest_first()), default=0)

    def record(self) -> bytes | None:
        """Return the `config.json` of the backed-up run, or None if there is no readable backup."""
        for path in self._newest_first():
            with contextlib.suppress(*_DAMAGE), zipfile.ZipFile(path) as archive:
                return archive.read("config.json")
        return None

    def restore(self, *, after: int) -> None:
        """Unpack the newest intact backup into the run folder, if its step is later than `after`."""
        scratch = self._run / ".restoring.tmp"
        for path in (path for path in self._newest_first() if _step(path) > after):
            try:
                with zipfile.ZipFile(path) as archive:
                    archive.extractall(scratch)
                # Move config.json first, because it is what marks the folder as a run.
                for entry in sorted(scratch.iterdir(), key=lambda entry: entry.name != "config.json"):
                    remove(self._run / entry.name)
                    entry.rename(self._run / entry.name)
                say(f"Restored the run from {path}.")
                return
            except _DAMAGE:
                say(f"{path} is damaged, so it is not used.")
                self._damaged.add(path)
            finally:
                remove(scratch)

    def save(self, weights: Path, step: int) -> None:
        """Archive the run's small files and one folder of weights, which is a checkpoint or the finished model."""
        whole = self._newest_first()
        target = next(path for path in self._archives if path not in whole[:1])
        with zipfile.ZipFile(target, "w") as archive:
            for path in (*(self._run / name for name in _SMALL_FILES), *weights.rglob("*")):
                if path.is_file():
                    archive.write(path, path.relative_to(self._run))
            archive.comment = str(step).encode()  # Written last, so an interrupted copy has no step.
        self._damaged.discard(target)

    def _newest_first(self) -> list[Path]:
        usable = (path for path in self._archives if _step(path) and path not in self._damaged)
        return sorted(usable, key=_step, reverse=True)


def _step(path: Path) -> int:
    """Return the step that an archive records, or 0 if the archive is missing or unfinished."""
    try:
        with zipfile.ZipFile(path) as archive:
            return int(archive.comment)
    except _DAMAGE:
        return 0
