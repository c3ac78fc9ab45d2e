"""Plots of training curves, for one run or a whole experiment, and of calibration."""

import itertools
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def plot_curves(entries: Sequence[Mapping[str, Any]], title: str = "") -> Figure:
    """Plot the training loss and dev scores from the entries of a `metrics.jsonl`."""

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
    _tidy(loss, dev)
    return figure


Series = Sequence[Sequence[Sequence[float]]]
"""For each run, its (epoch, value) points."""


def plot_convergence(systems: Mapping[str, tuple[Series, Series]], title: str) -> Figure:
    """Plot each system's dev F1 and training loss by epoch, averaged over its runs. The range of F1 is shaded."""
    figure = Figure(figsize=(11, 4.4 + 0.1 * len(systems)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    dev, loss = figure.subplots(1, 2)
    for index, (name, (scores, losses)) in enumerate(systems.items()):
        style: dict[str, Any] = {"color": f"C{index % 10}", "linestyle": ["-", "--", ":"][index // 10 % 3]}
        epochs, values = _align_runs(scores)
        marker = ".x+"[index // 10 % 3]  # A one-epoch run has no line, so the marker must identify it.
        dev.plot(epochs, [100 * fmean(own) for own in values], marker=marker, label=name.replace("$", r"\$"), **style)
        low, high = ([100 * bound(own) for own in values] for bound in (min, max))
        dev.fill_between(epochs, low, high, color=style["color"], alpha=0.15, linewidth=0)
        epochs, values = _align_runs(losses)
        loss.plot(epochs, list(map(fmean, values)), linewidth=1, **style)
    dev.set(xlabel="epoch", ylabel="dev F1 (%)")
    loss.set(xlabel="epoch", ylabel="training loss per window", yscale="log")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    _tidy(dev, loss)
    return figure


def reliability_plot(calibration: Mapping[str, Any]) -> Figure:
    """Plot each bin's precision against its mean score, with the 95% range expected of a calibrated model."""
    from scipy.stats import binom

    counts, scores, precisions = (
        np.array([own[name] for own in calibration["bins"]]) for name in ("entities", "score", "precision")
    )
    figure = Figure(figsize=(5, 6), layout="constrained")
    figure.suptitle(f"Expected calibration error {calibration['error']:.3f}")
    right, sizes = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    right.plot((0, 1), (0, 1), color="grey", linestyle="--", linewidth=1)
    low, high = np.array(binom.interval(0.95, counts, scores)) / counts
    right.vlines(scores, low, high, color="grey", alpha=0.4, linewidth=5, label="95% range if calibrated")
    right.plot(scores, precisions, marker="o", label="found", clip_on=False)
    right.set(ylabel="share that is right", xlim=(0, 1), ylim=(0, 1))
    right.legend(frameon=False, loc="upper left")
    sizes.bar_label(sizes.bar(scores, counts, width=0.04), fontsize="small")
    sizes.set(xlabel="score", ylabel="entities")
    _tidy(right, sizes)
    return figure


def _align_runs(runs: Series) -> tuple[list[float], list[list[float]]]:
    """Return the mean epoch and the runs' values at each logged point.

    Points are matched by position, because the number of steps differs slightly between folds.
    """
    points = [[point for point in column if point] for column in itertools.zip_longest(*runs)]
    return [fmean(epoch for epoch, _ in own) for own in points], [[value for _, value in own] for own in points]


def _tidy(*plots: Any) -> None:
    for axes in plots:
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
