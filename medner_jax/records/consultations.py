"""Processing rows by consultation. A consultation is all the turns of a dialogue, or any other single text."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from medner_jax.errors import MednerError
from medner_jax.records.dialogues import dialogue_key, independent_units
from medner_jax.records.document import MAX_TEXT_LENGTH, Document
from medner_jax.records.entity import Entity

Result = TypeVar("Result")

Consultation = list[Document]
Processor = Callable[[Iterator[Consultation]], Iterable[Consultation]]
"""A function that adds entities to the turns of each consultation. It may read ahead in its input."""


class ScatteredDialogue(MednerError):
    def __init__(self, number: int) -> None:
        super().__init__(
            f"Text {number} belongs to a dialogue that had ended, and a stream cannot go back to it. "
            "Keep each dialogue's turns together, or give a file or a list."
        )


def group_consultations(rows: Iterable[Document]) -> tuple[Iterator[Consultation], list[int] | None]:
    """Group rows into consultations. Also return the rows' original indices, or None if `rows` is a stream.

    Dialogues may interleave in a Sequence. In a stream, each dialogue's turns must be adjacent.
    """
    if not isinstance(rows, Sequence):
        return _adjacent_consultations(rows), None
    units = independent_units(rows)
    return (_collect_turns(rows[index] for index in unit) for unit in units), list(itertools.chain(*units))


def restore_order(results: Iterable[Result], order: Sequence[int] | None) -> Iterator[Result]:
    """Undo the reordering of `group_consultations`. Each result is yielded as soon as all earlier ones are ready."""
    if order is None:
        yield from results
        return
    early: dict[int, Result] = {}
    due = 0
    for index, result in zip(order, results, strict=True):
        early[index] = result
        while due in early:
            yield early.pop(due)
            due += 1


def process_documents(rows: Iterable[Document], process: Processor) -> Iterator[Document]:
    """Run `process` on the rows, and yield one Document for each row, in the original order."""
    consultations, order = group_consultations(rows)
    return restore_order(process_consultations(consultations, process), order)


def process_consultations(consultations: Iterable[Consultation], process: Processor) -> Iterator[Document]:
    """Run `process`, and yield one Document for each row of each consultation.

    Each text column is processed as a separate turn, so no predicted entity spans two columns.
    """
    ahead, behind = itertools.tee(consultations)
    for turns, rows in zip(process(map(split_columns, ahead)), behind, strict=True):
        yield from join_columns(rows, turns)


def split_columns(rows: Consultation) -> Consultation:
    return [turn for row in rows for turn in _turns_of(row)]


def join_columns(rows: Consultation, turns: Consultation) -> Iterator[Document]:
    """Undo `split_columns`: yield each row with the entities of its turns, shifted to the row's offsets."""
    remaining = iter(turns)
    for row in rows:
        if not row.columns:
            yield next(remaining)
            continue
        own = [next(remaining) for _ in row.columns]
        entities = (
            _shift_entity(e, column.start) for column, turn in zip(row.columns, own, strict=True) for e in turn.entities
        )
        yield row.with_entities(entities, by_machine=own[0].awaits_review)


def _turns_of(row: Document) -> list[Document]:
    """Split a row into one turn for each text column.

    If a person labelled an entity across columns, the turn where it starts is extended to hold it.
    """
    turns = []
    for name, start, end, speaker in row.columns:
        entities = [entity for entity in row.entities if start <= entity.start <= end]
        turns.append(
            Document(
                row.text[start : max([end, *(entity.end for entity in entities)])],
                tuple(_shift_entity(entity, -start) for entity in entities),
                speaker=speaker or (name if row.speaker is None else row.speaker),
            )
        )
    return turns or [row]


def _shift_entity(entity: Entity, by: int) -> Entity:
    return dataclasses.replace(entity, start=entity.start + by, end=entity.end + by) if by else entity


def _adjacent_consultations(rows: Iterable[Document]) -> Iterator[Consultation]:
    ended: set[int] = set()
    number = 1
    for key, group in itertools.groupby(rows, dialogue_key):
        if key and hash(key) in ended:
            raise ScatteredDialogue(number)
        ended.add(hash(key))
        for consultation in [_collect_turns(group)] if key else ([row] for row in group):
            number += len(consultation)
            yield consultation


def _collect_turns(turns: Iterable[Document]) -> Consultation:
    kept, size = [], 0
    for turn in turns:
        kept.append(turn)
        size += len(turn.text) + 1
        if size > MAX_TEXT_LENGTH + 1:
            raise MednerError(
                f"A dialogue is longer than {MAX_TEXT_LENGTH:,} characters. Check that the dialogue column tells "
                "one consultation from the next."
            )
    return kept
