"""Turning a text and its entities into a well-nested sequence of text pieces and borders, which all views draw from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from medner_jax.records import Entity


class Border(NamedTuple):
    """The start or end of a highlight.

    If two entities partly overlap, the inner one is paused where the outer one ends, and then opened again.
    """

    kind: Literal["open", "pause", "close"]
    entity: Entity


def nest_entities(text: str, entities: Sequence[Entity]) -> Iterator[str | Border]:
    starting = defaultdict(list)
    for entity in sorted(entities, key=lambda entity: -entity.end):
        starting[entity.start].append(entity)
    ends = {entity.end for entity in entities}
    inside: list[Entity] = []
    position = 0
    for border in sorted({*starting, *ends}):
        yield text[position:border]
        position = border
        outermost = next((depth for depth, entity in enumerate(inside) if entity.end == border), len(inside))
        inside, leaving = inside[:outermost], inside[outermost:]
        for entity in reversed(leaving):
            yield Border("close" if entity.end == border else "pause", entity)
        going_on = [entity for entity in leaving if entity.end > border]
        for entity in sorted(going_on + starting[border], key=lambda entity: -entity.end):
            inside.append(entity)
            yield Border("open", entity)
    yield text[position:]


def captions(entity: Entity) -> list[str]:
    """Return the words to show after a highlighted mention, such as its label and status."""
    words = (entity.label, entity.status, entity.subject, "past" if entity.historical else None, entity.duration)
    return [word for word in words if word]
