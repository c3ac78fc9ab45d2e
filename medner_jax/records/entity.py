"""A labelled mention. Add a new field here: the formats, the service and masking take it from this class."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any, NamedTuple

STATUSES = ("present", "absent", "uncertain")


class Span(NamedTuple):
    """A stretch of tokens, end exclusive, with the index of its type."""

    start: int
    end: int
    label: int
    score: float = 1.0


@dataclass(frozen=True, slots=True)
class Entity:
    """A labelled mention. Offsets count code points of the untouched text, end exclusive."""

    start: int
    end: int
    label: str
    text: str
    score: float | None = None
    source: str | None = None
    concept: str | None = None
    status: str | None = None
    cue: str | None = None
    subject: str | None = None
    historical: bool | None = None
    duration: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    """Whatever else the file said about this mention."""
    duration_days: float | None = None
    """Only if the duration is definite."""

    def __repr__(self) -> str:
        known = ((name, getattr(self, name)) for name in ENTITY_KEYS)
        return f"Entity({', '.join(f'{name}={value!r}' for name, value in known if value is not None)})"


ENTITY_KEYS = tuple(name for name in Entity.__dataclass_fields__ if name != "fields")
_Draft = make_dataclass("_Draft", [(each.name, each.type, copy.copy(each)) for each in fields(Entity)], slots=True)


def new_entity(*values: Any) -> Entity:
    """`Entity(*values)` for inner loops. A frozen class sets each field through a call, which is much slower."""
    entity = _Draft(*values)
    entity.__class__ = Entity  # Python allows this between classes that have the same slots.
    return entity
