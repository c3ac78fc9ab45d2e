"""Strict scores: an entity counts only if its start, end and type are all right."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from medner_jax.records import Document

Key = tuple[int, int, str]


class Counts(NamedTuple):
    correct: int
    predicted: int
    gold: int

    def scores(self) -> dict[str, float]:
        """As fractions, and 0 where there is nothing to divide by."""
        return {
            "precision": self.correct / max(self.predicted, 1),
            "recall": self.correct / max(self.gold, 1),
            "f1": 2 * self.correct / max(self.predicted + self.gold, 1),
        }


def span_keys(document: Document) -> set[Key]:
    return {(entity.start, entity.end, entity.label) for entity in document.entities}


def count_by_type(gold: Iterable[Document], predicted: Iterable[Document]) -> dict[str, Counts]:
    return count_keys(map(span_keys, gold), map(span_keys, predicted))


def count_keys(gold: Iterable[set], predicted: Iterable[set]) -> dict[str, Counts]:
    """Each text's keys, counted by their last part."""
    tallies: Sequence[Counter[str]] = (Counter(), Counter(), Counter())
    for expected, found in zip(gold, predicted, strict=True):
        for tally, spans in zip(tallies, (expected & found, found, expected), strict=True):
            tally.update(span[-1] for span in spans)
    return {label: Counts(*(tally[label] for tally in tallies)) for label in sorted(tallies[1] | tallies[2])}


def sum_counts(counts: Iterable[Sequence[int]]) -> Counts:
    return Counts(*map(sum, zip((0, 0, 0), *counts, strict=True)))


def summarise(by_type: dict[str, Counts]) -> dict[str, Any]:
    """Micro-averaged scores, and each type's. `support` is the number of gold entities."""
    total = sum_counts(by_type.values())
    per_type = {label: {**counts.scores(), "support": counts.gold} for label, counts in by_type.items()}
    return {**total.scores(), "support": total.gold, "per_type": per_type}
