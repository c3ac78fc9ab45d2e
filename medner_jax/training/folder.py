"""The run folder: locking it, and checking that a command may start or resume a run in it."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from medner_jax.config import Config
from medner_jax.errors import MednerError
from medner_jax.files import read_json, remove, write_json
from medner_jax.model.export import require_known_format
from medner_jax.model.locating import MANIFEST
from medner_jax.training.backup import FINISHED, Backup
from medner_jax.training.checkpoints import saved_steps

FORMAT_VERSION = 1

PLACES = ("data", "out", "backup", "teacher", "unlabelled", "words", "encoder.vectors")
# These settings say where and how a run is computed, not what it computes, so they may change on resuming. The data and
# the teacher are compared by content instead.
_FREE_TO_CHANGE = (
    *PLACES,
    "name",
    "test",
    "device",
    "formulation",
    "with_terms",
    "encoder.stand_in",
    "train.accumulation",
    "train.remat",
    "train.checkpoint_seconds",
)
_STARTS = {"init": "init", "encoder": "encoder.name"}
"""For each fingerprint of the initial weights, the setting that is compared if that fingerprint is missing."""
_OTHER = {"teacher": "another teacher", "init": "another --init model", "encoder": "another encoder"}
_MADE_FIRST = {".lock", ".gitignore", ".DS_Store", "checkpoints"}


class RunFolder:
    def __init__(self, path: Path, backup: Path | None = None) -> None:
        self.path = path
        self._backup = backup and Backup(backup, path)
        self.checkpoints = path / "checkpoints"
        self.model = path / "model"
        self.results = path / "results.json"
        self._record = path / "config.json"
        self._lock = FileLock(path / ".lock", blocking=False)
        self._made = False

    @property
    def is_trained(self) -> bool:
        return (self.model / MANIFEST).is_file()

    def claim(self, config: Config, fingerprints: dict[str, str]) -> str | None:
        """Lock the folder, and restore any newer backup. If the run has already begun, return its encoder's name."""
        self._require_ours()
        if self._backup:
            if config.model.terms and not config.with_terms:
                raise MednerError(
                    "This model will store mentions from its training data word for word, and --backup would copy "
                    f"them to {config.backup}. If they may go there, pass --with-terms (in Python, set with_terms)."
                )
            self._backup.require_writable()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise MednerError(
                f"Another process is training in {self.path}. Wait for it, or choose another --out."
            ) from None
        for leftover in self.path.glob(".*.tmp"):
            remove(leftover)
        if self._backup and (copied := self._backup.record()):
            _require_same_run(json.loads(copied), config, fingerprints, Path(str(config.backup)), "--backup")
            self._require_same_or_unused(config, fingerprints)
            self._backup.restore(after=FINISHED if self.is_trained else max(saved_steps(self.checkpoints), default=0))
        return self._require_same_or_unused(config, fingerprints)

    def _require_same_or_unused(self, config: Config, fingerprints: dict[str, str]) -> str | None:
        if not (self._record.exists() and self._has_progress()):
            return None
        record = read_json(self._record)
        _require_same_run(record, config, fingerprints, self.path, "--out")
        return record["encoder"]

    def back_up(self, step: int) -> None:
        if self._backup:
            self._backup.save(self.checkpoints / str(step), step)

    def begin(self, config: Config, fingerprints: dict[str, str], encoder: str) -> None:
        (self.path / ".gitignore").write_text("*\n", encoding="utf-8")
        self.checkpoints.mkdir(exist_ok=True)
        record = {"format_version": FORMAT_VERSION, "encoder": encoder, "data_sha256": fingerprints}
        write_json(self._record, record | {"config": config.settings()})

    def release(self) -> None:
        was_ours = self._lock.is_locked
        self._lock.release()
        # A run that was refused before it began leaves nothing behind.
        if was_ours and self._made and {entry.name for entry in self.path.iterdir()} <= {".lock"}:
            remove(self.path)

    def finish(self, results: dict[str, Any], fingerprints: dict[str, str]) -> None:
        """Write the results, back up the model and delete the checkpoints.

        Steps that are already done are skipped, so running the command again completes an interrupted call.
        """
        record = read_json(self._record)
        if "test" in fingerprints and "test" not in record["data_sha256"]:
            write_json(self._record, record | {"data_sha256": record["data_sha256"] | {"test": fingerprints["test"]}})
        if is_new := not self.results.exists() or read_json(self.results) != results:
            write_json(self.results, results)
        if self._backup and (is_new or self._backup.step < FINISHED):
            self._backup.save(self.model, FINISHED)
        # Checkpoints are several times the model's size, and a finished run does not need them.
        for entry in self.checkpoints.glob("*"):
            remove(entry)

    def _require_ours(self) -> None:
        self._made = not self.path.exists()
        if self._made:
            return
        if self.path.is_dir():
            if self._record.is_file() and "data_sha256" in read_json(self._record):
                return
            names = {entry.name for entry in self.path.iterdir() if not entry.name.endswith(".tmp")}
            if names <= _MADE_FIRST and not any(self.checkpoints.glob("*")) and self._ignores_all():
                return
        raise MednerError(f"{self.path} exists and is not a run folder. Choose a new or empty --out.")

    def _ignores_all(self) -> bool:
        ignore = self.path / ".gitignore"
        return not ignore.exists() or ignore.read_bytes().strip() in (b"", b"*")

    def _has_progress(self) -> bool:
        metrics = self.path / "metrics.jsonl"
        return self.is_trained or any(self.checkpoints.glob("*")) or (metrics.exists() and metrics.stat().st_size > 0)


def _require_same_run(
    record: dict[str, Any], config: Config, fingerprints: dict[str, str], place: Path, flag: str
) -> None:
    require_known_format(record, FORMAT_VERSION, place)
    if differences := _differences(record, config, fingerprints):
        raise MednerError(
            f"{place} holds a run made with {'; '.join(differences)}. Choose another {flag}, or delete that folder."
        )


def _differences(record: dict[str, Any], config: Config, fingerprints: dict[str, str]) -> list[str]:
    before = Config.from_stored_settings(record["config"]).settings()
    now = config.settings()
    if now["encoder.stand_in"] is None and not (config.init or config.teacher or config.encoder.is_static):
        before["encoder.name"] = record["encoder"]  # A named encoder must be the one that was really used.
    stored = {"test": fingerprints.get("test")} | record["data_sha256"]  # A test set may be added later.
    by_content = {name: key for name, key in _STARTS.items() if name in stored and name in fingerprints}
    free = (*_FREE_TO_CHANGE, *by_content.values())
    changed = [key for key in now if now[key] != before[key] and key not in free and not key.startswith("read.")]
    compared = (name for name in fingerprints | stored if name in by_content or name not in _STARTS)
    inputs = [name for name in compared if fingerprints.get(name) != stored.get(name)]
    return [f"{key} = {before[key]} (now {now[key]})" for key in changed] + [
        _OTHER.get(name, f"other {name} data") for name in inputs
    ]
