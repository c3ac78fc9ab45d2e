"""A run's history: `metrics.jsonl`, TensorBoard logs and `curves.png`."""

import json
from pathlib import Path
from typing import Any

from medner_jax.files import publishing, remove


class Metrics:
    def __init__(self, folder: Path, *, from_step: int) -> None:
        """Open the run's logs, and drop the entries that an interrupted run wrote after `from_step`."""
        from tensorboardX import SummaryWriter

        self._folder, self._path = folder, folder / "metrics.jsonl"
        lines = self._path.read_text(encoding="utf-8").splitlines() if self._path.exists() else []
        self.entries = [entry for entry in map(_parse_line, lines) if entry and entry["step"] <= from_step]
        with publishing(self._path) as scratch:
            scratch.write_text("".join(json.dumps(entry) + "\n" for entry in self.entries), encoding="utf-8")
        remove(folder / "tensorboard")
        self._board = SummaryWriter(str(folder / "tensorboard"))
        for entry in self.entries:
            self._to_board(entry)

    def log(self, entry: dict[str, Any]) -> None:
        self.entries.append(entry)
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(entry) + "\n")
        self._to_board(entry)

    def draw(self, title: str) -> None:
        from medner_jax.render.curves import plot_curves

        with publishing(self._folder / "curves.png") as scratch:
            plot_curves(self.entries, title).savefig(scratch, format="png", dpi=120)
        self._board.flush()

    def close(self) -> None:
        self._board.close()

    def _to_board(self, entry: dict[str, Any]) -> None:
        for name, value in entry.items():
            if name not in ("step", "epoch"):
                tag = name.replace("dev_", "dev/") if name.startswith("dev_") else f"train/{name}"
                self._board.add_scalar(tag, value, entry["step"])


def _parse_line(line: str) -> dict[str, Any] | None:
    """Parse a line of JSON, or return None if it is broken. A killed process can leave half a line."""
    try:
        return json.loads(line)
    except ValueError:
        return None
