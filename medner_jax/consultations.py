"""Streams of rows, taken a consultation at a time: a dialogue's turns together, and any other text by itself."""

import collections
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from medner_jax.documents import MAX_TEXT_LENGTH, Document, dialogue_key, independent_units
from medner_jax.errors import MednerError

Row = TypeVar("Row")
Result = TypeVar("Result")


class ScatteredDialogue(MednerError):
    def __init__(self, number: int) -> None:
        super().__init__(
            f"Text {number} belongs to a dialogue that had ended, and a stream cannot go back to it. "
            "Keep each dialogue's turns together, or give a file or a list."
        )


def complete_runs(rows: Iterable[Row], document_of: Callable[[Row], Document]) -> Iterator[list[Row]]:
    """The shortest runs of rows that hold whole dialogues. Only in a Sequence may dialogues interleave."""
    if isinstance(rows, Sequence):
        keys = [dialogue_key(document_of(row)) for row in rows]
        last, start, reach = {key: index for index, key in enumerate(keys) if key}, 0, 0
        for index, key in enumerate(keys):
            reach = max(reach, last[key] if key else index)
            if index == reach:
                yield list(rows[start : index + 1])
                start = index + 1
        return
    ended: set[int] = set()
    number = 1
    for key, group in itertools.groupby(rows, lambda row: dialogue_key(document_of(row))):
        if key and hash(key) in ended:
            raise ScatteredDialogue(number)
        ended.add(hash(key))
        for run in [_within_limit(group, document_of)] if key else ([row] for row in group):
            number += len(run)
            yield run


def _within_limit(turns: Iterable[Row], document_of: Callable[[Row], Document]) -> list[Row]:
    kept, size = [], 0
    for turn in turns:
        kept.append(turn)
        size += len(document_of(turn).text) + 1
        if size > MAX_TEXT_LENGTH + 1:
            raise MednerError(
                f"A dialogue is longer than {MAX_TEXT_LENGTH:,} characters. Check that the dialogue column tells "
                "one consultation from the next."
            )
    return kept


def by_consultation(
    runs: Iterable[list[Row]],
    document_of: Callable[[Row], Document],
    process: Callable[[Iterator[list[Row]]], Iterable[list[Result]]],
) -> Iterator[Result]:
    """A result for each row, in order. `process` maps consultations to their rows' results, and may read ahead."""
    waiting: collections.deque[list[list[int]]] = collections.deque()

    def consultations() -> Iterator[list[Row]]:
        for run in runs:
            waiting.append(independent_units(map(document_of, run)) if len(run) > 1 else [[0]])
            for unit in waiting[-1]:
                yield _within_limit((run[index] for index in unit), document_of) if len(unit) > 1 else [run[unit[0]]]

    results = iter(process(consultations()))
    for first in results:
        if len(units := waiting.popleft()) == 1:
            yield from first
            continue
        found = itertools.chain(first, *itertools.islice(results, len(units) - 1))
        placed = sorted(zip(itertools.chain(*units), found, strict=True), key=operator.itemgetter(0))
        yield from map(operator.itemgetter(1), placed)
