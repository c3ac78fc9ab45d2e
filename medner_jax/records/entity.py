"""Entities and token spans. Add new fields to `Entity`: the formats, the service and masking get them from there."""

import copy
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any, NamedTuple, get_args

STATUSES = ("present", "absent", "uncertain")

_ASSESSED = {"assessed": True}  # Marks a field that the status stage fills in.


class Span(NamedTuple):
    """A range of tokens with an exclusive end. `label` is the index of its entity type."""

    start: int
    end: int
    label: int
    score: float = 1.0


@dataclass(frozen=True, slots=True)
class Entity:
    """A labelled mention. Offsets count code points in the original text, and the end is exclusive."""

    start: int
    end: int
    label: str
    text: str
    score: float | None = None
    source: str | None = None
    concept: str | None = None
    status: str | None = field(default=None, metadata=_ASSESSED)
    """present, absent or uncertain."""
    cue: str | None = field(default=None, metadata=_ASSESSED)
    subject: str | None = field(default=None, metadata=_ASSESSED)
    historical: bool | None = field(default=None, metadata=_ASSESSED)
    duration: str | None = field(default=None, metadata=_ASSESSED)
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    """Any other keys that the file had for this mention."""
    duration_days: float | None = field(default=None, metadata=_ASSESSED)
    """Set only if the duration is definite."""

    def __repr__(self) -> str:
        known = ((name, getattr(self, name)) for name in ENTITY_KEYS)
        return f"Entity({', '.join(f'{name}={value!r}' for name, value in known if value is not None)})"


ENTITY_KEYS = tuple(each.name for each in fields(Entity) if each.name != "fields")
DETAIL_TYPES: dict[str, type] = {each.name: get_args(each.type)[0] for each in fields(Entity) if each.default is None}
"""The optional fields, each with the type of its values."""
ASSESSMENT_KEYS = tuple(each.name for each in fields(Entity) if each.metadata == _ASSESSED)

# A frozen dataclass sets each field through a call, which is slow. So inner loops fill in this mutable copy of Entity,
# and then change its class. Python allows that between classes that have the same slots.
_Draft = make_dataclass("_Draft", [(each.name, each.type, copy.copy(each)) for each in fields(Entity)], slots=True)
_values_of = operator.attrgetter(*(each.name for each in fields(Entity)))


def new_entity(start: int, end: int, label: str, text: str, score: float) -> Entity:
    """Create an Entity, faster than `Entity(...)` does."""
    entity = _Draft(start, end, label, text, score)
    entity.__class__ = Entity
    return entity


def copy_as_draft(entity: Entity) -> Any:
    """Return a copy whose fields can be set. With `freeze_draft`, this is a much faster `dataclasses.replace`."""
    return _Draft(*_values_of(entity))


def freeze_draft(draft: Any) -> Entity:
    draft.__class__ = Entity
    return draft
