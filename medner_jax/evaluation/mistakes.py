"""Classification of a model's errors: wrong boundary, wrong type, missed or spurious."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from medner_jax.evaluation.scores import span_keys
from medner_jax.records import Document, Entity

Kind = Literal["boundary", "type", "missed", "spurious"]
KINDS: dict[Kind, str] = {
    "boundary": "overlaps a gold entity, with other borders",
    "type": "the right characters, with another type",
    "missed": "a gold entity with nothing found for it",
    "spurious": "found where no gold entity is left",
}


class Mistake(NamedTuple):
    kind: Kind
    gold: Entity | None
    predicted: Entity | None


def find_mistakes(gold: Document, predicted: Document) -> list[Mistake]:
    """Return the mistakes in reading order. Each wrong prediction and each missed gold entity is in exactly one."""
    right = span_keys(gold) & span_keys(predicted)
    unfound, wrong = ([e for e in d.entities if (e.start, e.end, e.label) not in right] for d in (gold, predicted))

    def closeness(pair: tuple[int, int]) -> tuple[bool, bool, int]:
        a, b = unfound[pair[0]], wrong[pair[1]]
        return (
            (a.start, a.end) == (b.start, b.end),
            a.label == b.label,
            min(a.end, b.end) - max(a.start, b.start),
        )

    found = []
    missed, spurious = dict(enumerate(unfound)), dict(enumerate(wrong))
    for pair in sorted(overlapping_pairs(unfound, wrong), key=closeness, reverse=True):
        if pair[0] in missed and pair[1] in spurious:
            found.append(
                Mistake("type" if closeness(pair)[0] else "boundary", missed.pop(pair[0]), spurious.pop(pair[1]))
            )
    found += [Mistake("missed", entity, None) for entity in missed.values()]
    found += [Mistake("spurious", None, entity) for entity in spurious.values()]
    return sorted(found, key=lambda mistake: min(entity.start for entity in mistake[1:] if entity))


def overlapping_pairs(left: Sequence[Entity], right: Sequence[Entity]) -> Iterator[tuple[int, int]]:
    """Yield (left index, right index) for each pair of overlapping entities. Both lists must be in reading order."""
    starts = [entity.start for entity in right]
    reach = list(itertools.accumulate((entity.end for entity in right), max))
    for index, entity in enumerate(left):
        for other in range(bisect.bisect_right(reach, entity.start), bisect.bisect_left(starts, entity.end)):
            if right[other].end > entity.start:
                yield index, other
