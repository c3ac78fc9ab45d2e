"""The records that run through everything: a text and the entities found in it."""

import bisect
import copy
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, make_dataclass, replace
from typing import Any, NamedTuple, TypeVar

from medner_jax.errors import MednerError

MAX_TEXT_LENGTH = 2_000_000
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


_reading_order = operator.attrgetter("start", "end", "label")


class Column(NamedTuple):
    """Where a text column lies in a row's text. Its name may tell who speaks, if `speaker` does not."""

    name: str
    start: int
    end: int
    speaker: str | None = None


class Origin(NamedTuple):
    """Where a text was read, if a job has several files or a workbook has several sheets."""

    file: str | None = None
    sheet: str | None = None


@dataclass(frozen=True, slots=True)
class Document:
    """An untouched text and its entities in reading order. `fields` holds the user's own columns, and nothing else."""

    text: str
    entities: tuple[Entity, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict, hash=False)
    dialogue: str | int | None = None
    speaker: str | int | None = None
    annotated: bool = field(default=True, repr=False)
    """False for a text that nobody has labelled, which is not the same as a text without entities."""
    awaits_review: bool = field(default=False, repr=False)
    """True if a machine labelled the text, even if it found nothing. Such a text is never gold."""
    origin: Origin = field(default=Origin(), repr=False)
    columns: tuple[Column, ...] = field(default=(), repr=False)
    """The text columns of a row. If there are several, the text joins them with line breaks."""

    def __post_init__(self) -> None:
        ordered, text = tuple(sorted(self.entities, key=_reading_order)), self.text
        object.__setattr__(self, "entities", ordered)
        if self.dialogue is not None and _is_missing(self.dialogue):  # Otherwise strangers would share a dialogue.
            object.__setattr__(self, "dialogue", None)
        if self.speaker is not None and _is_missing(self.speaker):
            object.__setattr__(self, "speaker", None)
        for entity in ordered:
            if not 0 <= entity.start < entity.end <= len(text) or text[entity.start : entity.end] != entity.text:
                raise MednerError(
                    f"The entity at {entity.start}-{entity.end} is not what the text holds there. "
                    "Offsets count characters from 0, and the end is exclusive."
                )

    def with_entities(self, entities: Iterable[Entity], *, by_machine: bool = False) -> "Document":
        return Document(
            self.text,
            tuple(entities),
            self.fields,
            self.dialogue,
            self.speaker,
            annotated=True,
            awaits_review=self.awaits_review or by_machine,
            origin=self.origin,
            columns=self.columns,
        )

    def column_of(self, entity: Entity) -> Column | None:
        """The column in which the entity begins, if the text joins several."""
        if len(self.columns) < 2:
            return None
        return self.columns[bisect.bisect(self.columns, entity.start, key=lambda column: column.start) - 1]

    def column_texts(self) -> list[str]:
        """Each text column by itself."""
        return [self.text[column.start : column.end] for column in self.columns] or [self.text]

    def _repr_html_(self) -> str:
        from medner_jax.render.html import notebook_html  # Notebooks look for the method here.

        return notebook_html(self)


def _is_missing(value: object) -> bool:
    """A blank, or one of the ways in which NumPy and pandas say that a cell was empty."""
    return not value.strip() if isinstance(value, str) else str(value) in ("nan", "<NA>", "NaT")


def dialogue_key(document: Document) -> tuple[str, ...] | None:
    """Files and sheets may each number their dialogues from 1."""
    if document.dialogue is None:
        return None
    return str(document.origin.file), str(document.origin.sheet), str(document.dialogue)


def identities(documents: Iterable[Document]) -> list[tuple[object, ...]]:
    """What makes a text the same one in another file, in any order: its words, dialogue, and which repeat it is."""
    seen: Counter[tuple[object, ...]] = Counter()
    found: list[tuple[object, ...]] = []
    for document in documents:
        seen[key := (document.text, dialogue_key(document))] += 1
        found.append((*key, seen[key]))
    return found


def kept_apart(parts: Mapping[str, Sequence[Document]]) -> list[Document]:
    """The documents of several files as one list. If files share dialogue ids, each turn is told its file."""
    ids = [key for part in parts.values() for key in set(map(dialogue_key, part)) if key]
    clash = len(set(ids)) < len(ids)
    return [
        from_file(document, name) if clash and document.dialogue is not None else document
        for name, part in parts.items()
        for document in part
    ]


def from_file(document: Document, name: str) -> Document:
    """A file that we wrote may gather several others. Their names are kept, so that their dialogues stay apart."""
    earlier = document.origin.file
    return replace(document, origin=document.origin._replace(file=f"{name}: {earlier}" if earlier else name))


def independent_units(documents: Iterable[Document]) -> list[list[int]]:
    """The indices of each dialogue's turns, and of each other text by itself."""
    units: dict[object, list[int]] = {}
    for index, document in enumerate(documents):
        units.setdefault(dialogue_key(document) or index, []).append(index)
    return list(units.values())


Spanlike = TypeVar("Spanlike", Span, Entity)


def longest_first(spans: Iterable[Spanlike]) -> list[Spanlike]:
    """Settles overlaps in favour of the longer span, then the earlier one. Returns reading order."""
    ranked = sorted(spans, key=lambda span: (span.start - span.end, span.start))
    taken = bytearray(max((span.end for span in ranked), default=0))
    kept = []
    for span in ranked:
        # Whatever was kept is at least as long, so it can overlap this span only by covering one of its ends.
        if not (taken[span.start] or taken[span.end - 1]):
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


def by_priority(*ranks: Sequence[Entity], last_nests: bool = False) -> list[Entity]:
    """Each rank's entities, except those that overlap what was kept of an earlier rank.

    With `last_nests`, an entity of the last rank may also lie within such a one, or around it.
    """
    if last_nests:
        kept = by_priority(*ranks[:-1])
        return kept + _nesting_with(kept, ranks[-1])
    first, *later = [rank for rank in ranks if rank] or [()]
    kept, taken = list(first), bytearray(max((entity.end for rank in ranks for entity in rank), default=0))
    marked = 0
    for rank in later:
        for entity in kept[marked:]:
            taken[entity.start : entity.end] = b"\1" * (entity.end - entity.start)
        marked = len(kept)
        kept += [entity for entity in rank if taken.find(1, entity.start, entity.end) < 0]
    return kept


def _nesting_with(kept: Sequence[Entity], others: Iterable[Entity]) -> list[Entity]:
    """Those of the others that neither cross a kept entity nor have the same span."""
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
