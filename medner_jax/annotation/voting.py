"""Majority voting and inter-annotator agreement, for several people's labels on the same texts."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from medner_jax.evaluation.scores import Counts, count_by_type, sum_counts
from medner_jax.records import DETAIL_TYPES, Document, Entity, identities, merge_by_priority
from medner_jax.records.review import mark_unreviewed

Ballots = dict[str, Document]
"""Each annotator's version of one text, by the annotator's name."""

DISPUTES = "disputes"
"""The field of a Label Studio task that lists its disputes. The predictions of such a task are human labels."""

# `cue` and `duration_days` are not voted on. They are copied from a vote with the winning status or duration.
_VOTED_DETAILS = [name for name in DETAIL_TYPES if name not in ("score", "source", "cue", "duration_days")]


class Verdict(NamedTuple):
    document: Document
    """The text with the majority's spans. It awaits review if any dispute has no majority for or against."""
    ballots: Ballots
    disputes: list[str]
    is_open: bool


def collect_ballots(work: Mapping[str, Sequence[Document]]) -> list[Ballots]:
    """Group the annotations by text, in order of first appearance. Only those who labelled a text vote on it."""
    found: dict[object, Ballots] = {}
    for person, documents in work.items():
        for identity, document in zip(identities(documents), documents, strict=True):
            ballots = found.setdefault(identity, {})
            if document.annotated:
                ballots[person] = document
    return list(filter(None, found.values()))


def decide_vote(ballots: Ballots) -> Verdict:
    """Keep the spans that over half of the annotators marked with the same boundaries and type, and list disputes."""
    marks: dict[tuple[int, int, str], list[Entity]] = {}
    for document in ballots.values():
        for entity in document.entities:
            marks.setdefault((entity.start, entity.end, entity.label), []).append(entity)
    won = [votes for votes in marks.values() if 2 * len(votes) > len(ballots)]
    kept = list(map(_vote_on_details, won))
    lost = [votes[0] for votes in marks.values() if 2 * len(votes) <= len(ballots)]
    outvoted = set(lost) - set(_without_overlaps(kept, lost))
    silent = Counter(entity for document in ballots.values() for entity in _without_overlaps(document.entities, lost))
    disputes, is_open = [], False
    for entity in sorted(lost, key=lambda entity: (entity.start, entity.end)):
        votes = len(marks[entity.start, entity.end, entity.label])
        is_tied = 2 * votes == len(ballots)
        if is_tied or entity not in outvoted:
            is_open |= is_tied or 2 * silent[entity] <= len(ballots)
            disputes.append(f"{_describe_entity(entity)}: {votes} of {len(ballots)}")
    for entity, marked in zip(kept, won, strict=True):
        if entity.status is None and len(statuses := {each.status for each in marked if each.status}) > 1:
            is_open = True
            disputes.append(f"{_describe_entity(entity)}: {' or '.join(sorted(statuses))}")
    document = next(iter(ballots.values())).with_entities(kept)
    return Verdict(mark_unreviewed(document) if is_open else document, ballots, disputes, is_open)


def agreement(ballots: Sequence[Ballots], people: Sequence[str]) -> dict[tuple[str, str], tuple[int, Counts]]:
    """Return, for each pair of annotators, the number of texts that both labelled and their span counts on those.

    The counts score the second annotator's spans against those of the first.
    """
    found = {}
    for pair in itertools.combinations(people, 2):
        shared = [each for each in ballots if all(person in each for person in pair)]
        first, second = ([each[person] for each in shared] for person in pair)
        found[pair] = len(shared), sum_counts(count_by_type(first, second).values())
    return found


def _without_overlaps(marked: Sequence[Entity], entities: Sequence[Entity]) -> list[Entity]:
    return merge_by_priority(marked, entities)[len(marked) :]


def _vote_on_details(votes: Sequence[Entity]) -> Entity:
    """Merge the votes for one span. Each detail, such as status, needs a majority of those who stated it.

    The cue and the number of days come from the first vote that has the winning status or duration.
    """
    details: dict[str, Any] = {}
    for name in _VOTED_DETAILS:
        stated = Counter(value for entity in votes if (value := getattr(entity, name)) is not None)
        details[name] = next((value for value, count in stated.items() if 2 * count > stated.total()), None)
    cue = next((entity.cue for entity in votes if entity.status == details["status"]), None)
    days = next((entity.duration_days for entity in votes if entity.duration == details["duration"]), None)
    return dataclasses.replace(votes[0], **details, cue=cue, duration_days=days)


def _describe_entity(entity: Entity) -> str:
    return f"{entity.text} ({entity.start}-{entity.end}, {entity.label})"
