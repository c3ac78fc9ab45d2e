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
        """Return precision, recall and F1 as fractions. A score whose denominator is zero is 0."""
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
    """Count correct, predicted and gold keys, given one set for each text. Keys are grouped by their last element."""
    tallies: Sequence[Counter[str]] = (Counter(), Counter(), Counter())
    for expected, found in zip(gold, predicted, strict=True):
        for tally, spans in zip(tallies, (expected & found, found, expected), strict=True):
            tally.update(span[-1] for span in spans)
    return {label: Counts(*(tally[label] for tally in tallies)) for label in sorted(tallies[1] | tallies[2])}


def sum_counts(counts: Iterable[Sequence[int]]) -> Counts:
    return Counts(*map(sum, zip((0, 0, 0), *counts, strict=True)))


def summarise(by_type: dict[str, Counts]) -> dict[str, Any]:
    """Return the micro-averaged scores and the scores of each type. `support` is the number of gold entities."""
    total = sum_counts(by_type.values())
    per_type = {label: {**counts.scores(), "support": counts.gold} for label, counts in by_type.items()}
    return {**total.scores(), "support": total.gold, "per_type": per_type}
