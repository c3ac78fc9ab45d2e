"""Loss and dev scores over a run."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure


def curves(entries: Sequence[Mapping[str, Any]], title: str = "") -> Figure:
    """Draws the entries of a `metrics.jsonl`."""

    def series(name: str, scale: float = 1) -> tuple[list[float], list[float]]:
        logged = [entry for entry in entries if name in entry]
        return [entry["epoch"] for entry in logged], [entry[name] * scale for entry in logged]

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    figure.suptitle(title, parse_math=False)
    loss, dev = figure.subplots(1, 2, sharex=True)
    loss.plot(*series("loss"))
    loss.set(xlabel="epoch", ylabel="training loss per window", yscale="log")
    dev.plot(*series("dev_f1", 100), marker="o", label="F1", zorder=3)
    for name in ("precision", "recall"):
        dev.plot(*series(f"dev_{name}", 100), linestyle="--", linewidth=1, marker=".", label=name)
    dev.set(xlabel="epoch", ylabel="dev score (%)")
    dev.legend(frameon=False)
    for axes in (loss, dev):
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    return figure
