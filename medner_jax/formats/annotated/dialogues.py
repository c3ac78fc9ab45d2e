"""Consultation dialogues: IMCS-21 and CMDD. Each turn is a Document, and symptoms carry their status."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from medner_jax.formats.annotated.items import Item, make_item
from medner_jax.formats.annotated.tagged import Tagged, entities_of, parse_tags
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.records import Entity


class _Layout(NamedTuple):
    turns: str
    tags: str
    concepts: str
    statuses: str
    status_names: Mapping[str, str]


_IMCS = _Layout(
    "dialogue", "BIO_label", "symptom_norm", "symptom_type", {"0": "absent", "1": "present", "2": "uncertain"}
)
_CMDD = _Layout("dialogue-content", "label", "normalized", "type", {"1": "present", "2": "absent", "3": "uncertain"})
_SELF_REPORTS = ("self-report", "self_report")


def holds_dialogues(record: Mapping[str, Any]) -> bool:
    first = next(iter(record.values()), None)
    return _has_turns(record, _CMDD) or (isinstance(first, dict) and _has_turns(first, _IMCS))


def _has_turns(dialogue: Any, layout: _Layout) -> bool:
    turns = dialogue.get(layout.turns) if isinstance(dialogue, Mapping) else None
    return isinstance(turns, list) and all(isinstance(turn, dict) for turn in turns)


def turn_items(record: Mapping[str, Any], reading: Reading) -> Iterator[tuple[str, Item]]:
    layout = _CMDD if _has_turns(record, _CMDD) else _IMCS
    dialogues = {record.get("example-id", reading.file): record} if layout is _CMDD else record
    for name, dialogue in dialogues.items():
        if not _has_turns(dialogue, layout):
            raise BadRecord(f"The dialogue {name} has no list of turns.")
        shared = {"dialogue": name} | {key: dialogue[key] for key in ("diagnosis",) if key in dialogue}
        for report in filter(None, map(dialogue.get, _SELF_REPORTS)):
            yield f"dialogue {name}, self-report", make_item(report, shared | {"speaker": "患者"})
        for number, turn in enumerate(dialogue[layout.turns], start=1):
            fields = {key: value for key, value in turn.items() if key not in ("sentence", *layout[1:4])}
            item = make_item(turn.get("sentence"), shared | fields)
            yield f"dialogue {name}, turn {number}", item._replace(annotation=partial(_entities, turn, layout, reading))


def _entities(turn: Mapping[str, Any], layout: _Layout, reading: Reading) -> tuple[Entity, ...] | None:
    text, spelt = turn["sentence"], turn.get(layout.tags)
    if not spelt and (text or spelt is None):
        return None
    if not isinstance(spelt, str):
        raise BadRecord(f"The {layout.tags} is not a string of tags.")
    tags = parse_tags(spelt.split() if layout is _IMCS else spelt, "symptom")
    if len(tags) != len(text):
        raise BadRecord(f"There are {len(text)} characters but {len(tags)} tags.")
    statuses, concepts = (
        value if isinstance(value := turn.get(key), list) else [] for key in (layout.statuses, layout.concepts)
    )
    # Try IOB1 first, where I may begin an entity. Keep the result only if all its entities are symptoms
    # and the turn lists one status for each.
    _, entities = entities_of(Tagged(text, tags), "IOB1", reading)
    symptoms = [entity for entity in entities if entity.label.lower() == "symptom"]
    if len(symptoms) != len(statuses) or len(symptoms) != len(entities):
        _, entities = entities_of(Tagged(text, tags), "BIO", reading)
    details: dict[Entity, dict[str, Any]] = {symptom: {} for symptom in symptoms}
    for name, values in (
        ("status", [layout.status_names.get(str(s)) for s in statuses]),
        ("concept", concepts),
    ):
        if len(values) == len(symptoms):
            for symptom, value in zip(symptoms, values, strict=True):
                details[symptom][name] = value
        else:
            reading.note(f"symptoms without a {name}, because their turn lists too few or too many", len(symptoms))
    return tuple(dataclasses.replace(entity, **details.get(entity, {})) for entity in entities)
