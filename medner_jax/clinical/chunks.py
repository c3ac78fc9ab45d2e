"""Conversion between Phenonizer's negation scheme and a status on each symptom.

PS is one presented symptom. NS is a whole negated chunk: the negation cue, its list of symptoms and any closing phrase.
The paper has no type for an uncertain symptom, so this module adds US.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from medner_jax.clinical.assessor import STATUS_OF_TYPE, Assessor
from medner_jax.clinical.outline import Outline
from medner_jax.clinical.scopes import negated_chunks
from medner_jax.clinical.symbols import (
    ALL,
    CLAUSE_ENDS,
    DENIALS,
    HAS,
    JOINS,
    LIST_END,
    PERSISTS,
    RESOLVES,
    any_of,
    either,
    named,
    optional,
    repeated,
    rule,
    skip,
    skip_until,
)
from medner_jax.records import Document, Entity

_SYMPTOM = "symptom"
_INNER = "symptoms"
"""The field of an NS entity that lists its symptoms as [start, end, type, details], with offsets in the chunk."""
_DETAILS = {"concept": str, "subject": str, "historical": bool, "cue": str}
_TYPE_OF_STATUS = {status: label for label, status in STATUS_OF_TYPE.items()}
# One item of a negated chunk, without the cues around it. Example: 无胸闷、胸痛等 (no tightness, chest pain and so on)
_ITEM = rule(
    repeated(any_of(DENIALS) + "++", skip(HAS, PERSISTS, at_most=1), at_most=1),
    named("item", skip_until(JOINS, CLAUSE_ENDS, DENIALS, RESOLVES, LIST_END, ALL)),
    optional(either(optional(ALL) + RESOLVES, ALL + any_of(DENIALS), LIST_END)),
)


def to_chunks(document: Document, assessor: Assessor) -> Document:
    """Convert findings, which must already have a status, to PS, NS and US entities.

    An absent finding with no negation cue next to it, as in a question answered with no, becomes an NS chunk by itself.
    """
    findings = [e for e in document.entities if assessor.is_finding(e.label) and e.label not in STATUS_OF_TYPE]
    absent = [entity for entity in findings if entity.status == "absent"]
    outline = assessor.outline(document.text, findings)
    chunks: list[tuple[int, int, list[Entity]]] = []
    for first, after in negated_chunks(outline) if absent else ():
        inner = [entity for finding in outline.within(first, after) for entity in finding.entities]
        start, end = outline.offsets_of(outline.span(first)[0], outline.span(after - 1)[1])
        if all(entity.status == "absent" for entity in inner) and not (chunks and start < chunks[-1][1]):
            chunks.append((start, end, inner))
    taken = {id(entity) for _, _, inner in chunks for entity in inner}
    chunks += [(entity.start, entity.end, [entity]) for entity in absent if id(entity) not in taken]
    entities = [
        Entity(
            start,
            end,
            "NS",
            document.text[start:end],
            fields={_INNER: [[e.start - start, e.end - start, e.label, _details(e)] for e in inner]},
        )
        for start, end, inner in chunks
    ]
    entities += [
        dataclasses.replace(e, label=_TYPE_OF_STATUS[e.status or "uncertain"], status=None, fields=_fields_with_type(e))
        for e in findings
        if e.status != "absent"
    ]
    converted = set(map(id, findings))
    return document.with_entities(entities + [entity for entity in document.entities if id(entity) not in converted])


def _details(entity: Entity) -> dict:
    return {name: value for name in _DETAILS if (value := getattr(entity, name)) is not None}


def _fields_with_type(entity: Entity) -> dict:
    return {**entity.fields, **({} if entity.label == _SYMPTOM else {"type": entity.label})}


def to_statuses(document: Document, assessor: Assessor) -> Document:
    """Convert PS, NS and US entities to symptoms with a status.

    If an NS chunk has no stored list of symptoms, its cue and closing phrase are removed, and the rest is split at
    、, 及 and 或.
    """
    if not any(entity.label in STATUS_OF_TYPE for entity in document.entities):
        return document
    return document.with_entities(
        part for entity in document.entities for part in _split_into_symptoms(entity, assessor)
    )


def _split_into_symptoms(entity: Entity, assessor: Assessor) -> Iterator[Entity]:
    if entity.label not in STATUS_OF_TYPE:
        yield entity
        return
    fields = dict(entity.fields)
    inner, label = fields.pop(_INNER, None), fields.pop("type", _SYMPTOM)
    if entity.label != "NS":
        inner = [[0, len(entity.text), label, {}]]
    elif not _is_valid_symptom_list(inner, entity):
        inner = [[start, end, label, {}] for start, end in _symptom_spans(assessor.outline(entity.text, []))]
    for start, end, own_label, details in inner or [[0, len(entity.text), label, {}]]:
        place = {"start": entity.start + start, "end": entity.start + end, "text": entity.text[start:end]}
        own = {"concept": entity.concept if end - start == len(entity.text) else None, **place, **details}
        yield dataclasses.replace(entity, **own, label=own_label, status=STATUS_OF_TYPE[entity.label], fields=fields)


def _is_valid_symptom_list(value: object, chunk: Entity) -> bool:
    return isinstance(value, list) and all(
        isinstance(each, list)
        and list(map(type, each)) == [int, int, str, dict]
        and all(isinstance(value, _DETAILS.get(name, ())) for name, value in each[3].items())
        and 0 <= each[0] < each[1] <= len(chunk.text)
        for each in value
    )


def _symptom_spans(outline: Outline) -> Iterator[tuple[int, int]]:
    for found in _ITEM.finditer(outline.symbols):
        if found["item"] and outline.word(found.start("item")).strip("了过的啊"):
            yield outline.offsets_of(outline.span(found.start("item"))[0], outline.span(found.end("item") - 1)[1])


def drop_statuses(document: Document, assessor: Assessor) -> Document:
    """Return the symptoms without status or cue, as a tagger that ignores negation would label them."""
    return document.with_entities(
        dataclasses.replace(e, status=None, cue=None) for e in to_statuses(document, assessor).entities
    )


def convert_negation_scheme(documents: Sequence[Document], scheme: str, assessor: Assessor) -> list[Document]:
    """Convert to the scheme "chunks", "status" or "blind". For "chunks", the rules first add any missing status."""
    conversions: dict[str, Callable[[Document, Assessor], Document]] = {
        "chunks": to_chunks,
        "status": to_statuses,
        "blind": drop_statuses,
    }
    if scheme == "chunks":
        documents = [
            own.with_entities(
                dataclasses.replace(e, status=a.status) for e, a in zip(own.entities, assessed.entities, strict=True)
            )
            if own.annotated
            else own
            for own, assessed in zip(documents, assessor.documents(documents), strict=True)
        ]
    return [conversions[scheme](document, assessor) if document.annotated else document for document in documents]
