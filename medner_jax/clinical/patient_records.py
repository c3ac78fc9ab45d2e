"""One record for each consultation: what the patient has and denies, with the evidence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.chunks import to_statuses
from medner_jax.clinical.durations import roughly
from medner_jax.clinical.knowledge import kind_of_label
from medner_jax.errors import MednerError
from medner_jax.records import ASSESSMENT_KEYS, STATUSES, Document, Entity, independent_units
from medner_jax.text import SENTENCE_ENDS, comparable

STATES = ("present", "denied", "conflicting", "past", "uncertain")
"""The states that a finding can have in a patient's record."""
MENTIONED = {"drug": "drugs", "test": "tests"}

_THE_PATIENT = ("", "patient", "self", "患者", "患儿", "病人", "本人")
_PASSAGE_REACH = 40
_SENTENCE_END = re.compile(f"[{SENTENCE_ENDS}]")

Mention = tuple[int, Document, Entity]


def records(documents: Sequence[Document], assessor: Assessor, kinds: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """Yield one record for each consultation. `kinds` maps further entity types to "drug" or "test"."""
    # The output of `predict` is already assessed. For other input, keep its statuses and fill in what is missing.
    if any(assessor.is_finding(e.label) and not (e.status and e.score) for d in documents for e in d.entities):
        documents = assessor.documents(documents)
    documents = [to_statuses(document, assessor) for document in documents]
    for number, unit in enumerate(independent_units(documents), start=1):
        turns = [documents[index] for index in unit]
        record: dict[str, Any] = {"record": number} | _shared_fields(turns)
        groups: dict[str, dict[str, list[Mention]]] = defaultdict(lambda: defaultdict(list))
        for index, turn in zip(unit, turns, strict=True):
            for entity in turn.entities:
                if group := _group_of(entity, index, assessor, kinds):
                    groups[group][assessor.synonyms.column(entity.text, entity.concept)].append((index, turn, entity))
        for name, mentions in groups.pop("patient", {}).items():
            groups[state_of([entity for _, _, entity in mentions])][name] = mentions
        for group in (*STATES, "others", *MENTIONED.values()):
            record[group] = [_entry(name, mentions, group) for name, mentions in groups[group].items()]
        yield record


def _group_of(entity: Entity, index: int, assessor: Assessor, kinds: Mapping[str, str]) -> str | None:
    if entity.label in kinds or not (entity.status or assessor.is_finding(entity.label)):
        return MENTIONED.get(kinds.get(entity.label) or kind_of_label(entity.label) or "")
    if kind_of_label(entity.label) in MENTIONED:
        return None if entity.status == "absent" else MENTIONED[str(kind_of_label(entity.label))]
    if entity.status not in STATUSES:
        raise MednerError(
            f"Text {index + 1} has a status at {entity.start}-{entity.end} that is not one of {', '.join(STATUSES)}. "
            "Correct it, or run `medner assess --replace` first."
        )
    return (
        None
        if entity.subject == "general"
        else "patient"
        if comparable(entity.subject or "") in _THE_PATIENT
        else "others"
    )


def state_of(mentions: Sequence[Entity]) -> str:
    """Combine the mentions of one finding into one of STATES.

    Mentions about the present take priority over those about the past, and definite mentions over uncertain ones. But a
    finding that was present in the past is "past", even if it is denied now.
    """
    now = {entity.status for entity in mentions if not entity.historical}
    then = {entity.status for entity in mentions if entity.historical}
    if "present" in now:
        return "conflicting" if "absent" in now else "present"
    if "present" in then:
        return "past"
    return "denied" if "absent" in now or ("absent" in then and not now) else "uncertain"


def _shared_fields(turns: Sequence[Document]) -> dict[str, Any]:
    """Return the text or dialogue id, and the fields. A dialogue keeps the fields on which all its turns agree."""
    first = turns[0]
    fields = {k: v for k, v in first.fields.items() if all(turn.fields.get(k, v) in (v, "") for turn in turns)}
    fields = {name: value for name, value in first.origin._asdict().items() if value is not None} | fields
    return ({"text": first.text} if first.dialogue is None else {"dialogue": first.dialogue}) | {"fields": fields}


def _entry(name: str, mentions: Sequence[Mention], group: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"concept": name}
    lasting = [e for _, _, e in mentions if e.duration and bool(e.historical) == (group == "past")]
    if group == "others":
        entry["state"] = state_of([entity for _, _, entity in mentions])
    elif lasting:
        longest = max(lasting, key=lambda entity: entity.duration_days or roughly(comparable(entity.duration or "")))
        entry |= {"duration": longest.duration, "duration_days": longest.duration_days}
    return entry | {"evidence": [_evidence(*mention) for mention in mentions]}


def _evidence(index: int, turn: Document, entity: Entity) -> dict[str, Any]:
    before = turn.text[max(entity.start - _PASSAGE_REACH, 0) : entity.start]
    after = turn.text[entity.end : entity.end + _PASSAGE_REACH]
    end = _SENTENCE_END.search(after)
    passage = _SENTENCE_END.split(before)[-1] + entity.text + (after[: end.end()] if end else after)
    column = turn.column_of(entity)
    speaker = column.speaker or column.name if column else turn.speaker
    details = (*ASSESSMENT_KEYS, "score")
    known = {"mention": entity.text} | {name: getattr(entity, name) for name in details} | {"speaker": speaker}
    place = {"passage": passage.strip(), "document": index + 1, "start": entity.start, "end": entity.end}
    return {name: value for name, value in known.items() if value is not None} | place
