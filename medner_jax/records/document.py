"""A text, with its entities and the facts about where it came from."""

import bisect
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from medner_jax.errors import MednerError
from medner_jax.records.entity import Entity

MAX_TEXT_LENGTH = 2_000_000


_reading_order = operator.attrgetter("start", "end", "label")


class Column(NamedTuple):
    """The position of a text column in a row's text. If `speaker` is None, its name may identify the speaker."""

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
    """The original text and its entities in reading order. `fields` holds only the user's own columns."""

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
        # Otherwise all rows with a blank id would form one dialogue.
        if self.dialogue is not None and _is_missing(self.dialogue):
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
        """Return the column in which the entity begins, or None unless the text joins several columns."""
        if len(self.columns) < 2:
            return None
        return self.columns[bisect.bisect(self.columns, entity.start, key=lambda column: column.start) - 1]

    def column_texts(self) -> list[str]:
        """Return the text of each column, or the whole text if there are no columns."""
        return [self.text[column.start : column.end] for column in self.columns] or [self.text]


def _is_missing(value: object) -> bool:
    """Return whether the value is a blank string, or a missing value of NumPy or pandas."""
    return not value.strip() if isinstance(value, str) else str(value) in ("nan", "<NA>", "NaT")
