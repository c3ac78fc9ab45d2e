"""The stored results of one run on one gold set. They hold counts and no text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float

from medner_jax.evaluation.analysis import RESAMPLES
from medner_jax.evaluation.scores import count_by_type, sum_counts
from medner_jax.records import Document, independent_units


@dataclass(frozen=True)
class Measures:
    encoder: str
    units: Sequence[Sequence[int]]
    """The numbers of correct, predicted and gold entities in each text or dialogue."""
    types: dict[str, Sequence[int]]
    """The numbers of correct, predicted and gold entities of each type."""
    with_fragments: Sequence[int] | None = None
    """The total correct, predicted and gold counts when ill-formed tag sequences (fragments) count as entities."""
    illegal_paths: int | None = None
    """The number of texts whose predicted tags contain an ill-formed sequence."""
    seconds: float | None = None
    curve: Sequence[Sequence[float]] = ()
    """Pairs of epoch and dev F1."""
    losses: Sequence[Sequence[float]] = ()
    """Pairs of epoch and training loss."""
    notes: dict[str, int] = field(default_factory=dict)


def counts_of(
    gold: Sequence[Document], predicted: Sequence[Document], invented: Sequence[Sequence[str]] = ()
) -> tuple[list[Sequence[int]], dict[str, Sequence[int]]]:
    """Return the counts for each text or dialogue, and the counts for each type.

    `invented` lists, for each text, the types of predicted mentions that do not occur in it. Each is a false positive.
    """
    each = [count_by_type([expected], [found]) for expected, found in zip(gold, predicted, strict=True)]
    for own, labels in zip(each, invented, strict=False):
        for label in labels:
            own[label] = sum_counts([own.get(label, (0, 0, 0)), (0, 1, 0)])
    units = [
        sum_counts(counts for index in unit for counts in each[index].values()) for unit in independent_units(gold)
    ]
    labels = sorted({label for own in each for label in own})
    return [*units], {label: sum_counts(own[label] for own in each if label in own) for label in labels}


def difference(folds: Sequence[tuple[Sequence[Measures], Sequence[Measures]]]) -> tuple[float, float, float]:
    """Return the first system's mean F1 minus the second's, and the bounds of its 95% paired-bootstrap interval.

    Each fold holds both systems' runs, one for each seed. Both systems are scored on the same resampled texts. Seeds
    are resampled too, so with only one seed the interval does not include the variation between seeds.
    """
    random, observed, samples = np.random.default_rng(0), [], []
    for sides in folds:
        counts = [np.array([run.units for run in runs], np.float64) for runs in sides]
        units = counts[0].shape[1]
        observed.append(_f1(counts[0].sum(1)).mean() - _f1(counts[1].sum(1)).mean())
        drawn = []
        for _ in range(RESAMPLES):
            weights = np.bincount(random.integers(units, size=units), minlength=units)
            first, second = (random.choice(_f1(weights @ side), len(side)).mean() for side in counts)
            drawn.append(first - second)
        samples.append(drawn)
    low, high = np.percentile(np.mean(samples, axis=0), [2.5, 97.5])
    return float(np.mean(observed)), float(low), float(high)


def _f1(counts: Float[np.ndarray, "runs 3"]) -> Float[np.ndarray, " runs"]:
    return 2 * counts[:, 0] / np.maximum(counts[:, 1] + counts[:, 2], 1)
