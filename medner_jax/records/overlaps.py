"""Choosing among spans that overlap."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from medner_jax.records.entity import Entity, Span

Spanlike = TypeVar("Spanlike", Span, Entity)


def keep_longest(spans: Iterable[Spanlike]) -> list[Spanlike]:
    """Remove overlaps, preferring the longer span and then the earlier one. Return the spans in reading order."""
    ranked = sorted(spans, key=lambda span: (span.start - span.end, span.start))
    taken = bytearray(max((span.end for span in ranked), default=0))
    kept = []
    for span in ranked:
        # Every kept span is at least as long, so it can overlap this span only by covering one of its ends.
        if not (taken[span.start] or taken[span.end - 1]):
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


def merge_by_priority(*ranks: Sequence[Entity], last_nests: bool = False) -> list[Entity]:
    """Merge lists of entities, highest priority first. Drop an entity that overlaps one kept from an earlier list.

    With `last_nests`, an entity of the last list is also kept if it lies inside or around the entities it overlaps.
    """
    if last_nests:
        kept = merge_by_priority(*ranks[:-1])
        return kept + _keep_well_nested(kept, ranks[-1])
    first, *later = [rank for rank in ranks if rank] or [()]
    kept, taken = list(first), bytearray(max((entity.end for rank in ranks for entity in rank), default=0))
    marked = 0
    for rank in later:
        for entity in kept[marked:]:
            taken[entity.start : entity.end] = b"\1" * (entity.end - entity.start)
        marked = len(kept)
        kept += [entity for entity in rank if taken.find(1, entity.start, entity.end) < 0]
    return kept


def _keep_well_nested(kept: Sequence[Entity], others: Iterable[Entity]) -> list[Entity]:
    """Return those of `others` that neither partly overlap a kept entity nor have the same span as one."""
    end_of: dict[int, list[int]] = {}
    start_of: dict[int, list[int]] = {}
    for entity in kept:
        end_of.setdefault(entity.start, []).append(entity.end)
        start_of.setdefault(entity.end, []).append(entity.start)

    def fits(start: int, end: int) -> bool:
        return end not in end_of.get(start, ()) and not any(
            max(end_of.get(place, [end])) > end or min(start_of.get(place, [start])) < start
            for place in range(start + 1, end)
        )

    return [entity for entity in others if fits(entity.start, entity.end)]
