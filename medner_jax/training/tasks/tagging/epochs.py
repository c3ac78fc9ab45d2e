"""Choosing which windows go together in each step of an epoch.

Packing sixteen random windows leaves an eighth of their rows as padding. So the whole epoch is packed first, when there
are enough windows to fill every gap, and then each step is made of whole rows.
"""

import itertools
from collections import defaultdict

import numpy as np
from jaxtyping import Int

from medner_jax.encoding.packing import lay_out

_PACKED_AT_ONCE = 4096
_STEPS_FILLED_AT_ONCE = 4


def plan_epoch(
    sizes: Int[np.ndarray, " windows"], batch_size: int, row_length: int, random: np.random.Generator
) -> list[list[int]]:
    """Return the windows of each step. Every window is used once, and only the last step may be below `batch_size`."""
    steps: list[list[int]] = []
    filling: list[list[int]] = []
    loose: list[int] = []
    for row in _shuffle_evenly(_rows(sizes, row_length, random), random):
        if (step := next((step for step in filling if len(step) + len(row) <= batch_size), None)) is None:
            filling.append(step := [])
        step += row
        if len(step) == batch_size:
            steps.append(filling.pop(filling.index(step)))
        elif len(filling) > _STEPS_FILLED_AT_ONCE:
            loose += filling.pop(0)
    loose += itertools.chain(*filling)
    steps += [loose[first : first + batch_size] for first in range(0, len(loose), batch_size)]
    return sorted((steps[index] for index in random.permutation(len(steps))), key=lambda step: len(step) < batch_size)


def _rows(sizes: Int[np.ndarray, " windows"], row_length: int, random: np.random.Generator) -> list[list[int]]:
    rows = defaultdict(list)
    for pool, windows in enumerate(np.array_split(random.permutation(len(sizes)), -(-len(sizes) // _PACKED_AT_ONCE))):
        for window, (row, _) in zip(windows.tolist(), lay_out(sizes[windows].tolist(), row_length).places, strict=True):
            rows[pool, row].append(window)
    return list(rows.values())


def _shuffle_evenly(rows: list[list[int]], random: np.random.Generator) -> list[list[int]]:
    """Shuffle the rows so that those with the same number of windows are evenly spaced.

    The steps then have about the same number of rows.
    """
    counts, due = np.array([len(row) for row in rows]), np.zeros(len(rows))
    for count in np.unique(counts):
        alike = random.permutation(np.flatnonzero(counts == count))
        due[alike] = (np.arange(len(alike)) + random.random()) / len(alike)
    return [rows[index] for index in np.argsort(due)]
