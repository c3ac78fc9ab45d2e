"""Label Studio: its JSON and JSON-MIN exports in, and tasks to import out."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

from medner_jax.documents import STATUSES, Document
from medner_jax.formats.dialects import make_mark
from medner_jax.formats.items import Item, find_text_columns, make_document, missing_text
from medner_jax.formats.losses import Losses
from medner_jax.formats.native import other_fields, write_array
from medner_jax.formats.offsets import Mark, Marked, Usual
from medner_jax.formats.reading import BadRecord, Reading

_LINK = re.compile(r"(/data/|(https?|s3|gs|azure-blob)://)\S+")
_FLAT_KEYS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def unflattened(records: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """JSON-MIN has a flat record for each annotation; these become tasks. Other records pass through."""

    def task_id(placed: tuple[str, Any]) -> Any:
        record = placed[1]
        is_flat = isinstance(record, dict) and "annotation_id" in record and "entities" not in record
        return ("task", record.get("id", placed[0])) if is_flat else None

    for task, group in itertools.groupby(records, task_id):
        if task is None:
            yield from group
            continue
        places, flats = zip(*group, strict=True)
        data = {key: value for key, value in flats[0].items() if key not in _FLAT_KEYS and not _is_regions(value)}
        annotations = [
            {
                "completed_by": flat.get("annotator"),
                "result": [{"value": region} for value in flat.values() if _is_regions(value) for region in value],
            }
            for flat in flats
            if flat["annotation_id"] not in (None, "")
        ]
        yield places[0], {"id": flats[0].get("id"), "data": data, "annotations": annotations}


def _is_regions(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) and "start" in each for each in value)


def task_item(task: Mapping[str, Any], reading: Reading) -> tuple[str, Item]:
    data, wanted = task["data"], reading.options.text_columns
    strings = [key for key, value in data.items() if isinstance(value, str)]
    keys = find_text_columns(strings, wanted) or (strings if len(strings) == 1 and not wanted else None)
    if keys is None or len(keys) != 1:
        raise BadRecord(missing_text(strings, wanted), "Name the one data field that was labelled with --text-column.")
    text, name = data[keys[0]], f"task {task['id']}" if "id" in task else ""
    fields = ({"id": task["id"]} if "id" in task else {}) | {key: data[key] for key in data if key != keys[0]}

    def annotation() -> Marked | None:
        marks = _chosen_marks(task, reading)
        if (
            marks is not None
            and _LINK.fullmatch(text)
            and not any(mark.mention and mark.mention in text for mark in marks)
        ):
            raise BadRecord(
                f"data.{keys[0]} is a link to an uploaded file, so the export does not hold the text.",
                "Import the texts themselves into Label Studio, and export again; links are never fetched.",
            )
        return None if marks is None else Marked(text, marks, Usual())

    return name, Item(make_document(text, fields), annotation)


def _chosen_marks(task: Mapping[str, Any], reading: Reading) -> list[Mark] | None:
    """Cancelled annotations and predictions are not gold, and two people's work is never merged."""
    annotations = [
        a for a in _objects(task.get("annotations") or task.get("completions")) if not a.get("was_cancelled")
    ]
    if reading.options.annotator is not None:
        annotations = [each for each in annotations if reading.options.annotator in _names(each)]
    annotations = [each for each in annotations if each.get("ground_truth")] or annotations
    versions = [_marks(_objects(each.get("result")), reading) for each in annotations]
    if len({frozenset((*mark[:3], mark.details.get("status")) for mark in marks) for marks in versions}) > 1:
        people = ", ".join(_names(each)[0] for each in annotations)
        raise BadRecord(
            f"It has {len(versions)} annotations that disagree (by annotators {people}), and no single ground truth.",
            "Mark one as ground truth in Label Studio, or choose one person's work with --annotator ID.",
        )
    return versions[0] if versions else None


def _names(annotation: Mapping[str, Any]) -> list[str]:
    person = annotation.get("completed_by")
    return [str(person.get("id")), str(person.get("email"))] if isinstance(person, dict) else [str(person)]


def _objects(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list | None) or not all(isinstance(each, dict) for each in value or ()):
        raise BadRecord("Its annotations are not in Label Studio's form.")
    return value or []


def _marks(results: list[dict[str, Any]], reading: Reading) -> list[Mark]:
    regions = [result for result in results if isinstance(result.get("value"), dict) and "start" in result["value"]]
    reading.note("relations and whole-text labels, which are not read", len(results) - len(regions))
    choices: dict[str, dict[str, Any]] = {}
    for region in regions:
        if isinstance(chosen := region["value"].get("choices"), list) and chosen:
            name = "status" if chosen[0] in STATUSES else str(region.get("from_name"))
            choices.setdefault(str(region.get("id")), {})[name] = chosen[0] if len(chosen) == 1 else chosen
    marks = []
    for region in regions:
        value = region["value"]
        if "labels" not in value and str(region.get("type", "labels")).endswith("labels"):
            raise BadRecord("A region has no `labels`; only projects that use the Labels and Text tags can be read.")
        labels = value.get("labels", [])
        for label in labels if isinstance(labels, list) else [labels]:
            marks.append(
                make_mark(
                    value["start"],
                    value.get("end", ""),
                    label,
                    value.get("text"),
                    choices.get(str(region.get("id")), {}),
                )
            )
    return marks


def write_label_studio(documents: Iterable[Document], file: TextIO, losses: Losses, *, predicted: bool) -> None:
    """A model's entities go in as predictions, so that they cannot pass for someone's review."""

    documents = documents if predicted else list(documents)
    any_scored = predicted or any(map(_is_scored, documents))

    def task(document: Document) -> dict[str, Any]:
        by_machine = predicted or (_is_scored(document) if document.entities else any_scored and document.annotated)
        losses.details(document, held=("fields", "annotated", "status", "score"))
        task: dict[str, Any] = {"data": {"text": document.text} | other_fields(document)}
        if by_machine:
            task["predictions"] = [{"model_version": "medner-jax", "result": _results(document)}]
        elif document.annotated:
            task["annotations"] = [{"result": _results(document)}]
        return task

    write_array(map(task, documents), file)


def _is_scored(document: Document) -> bool:
    return any(entity.score is not None for entity in document.entities)


def _results(document: Document) -> list[dict[str, Any]]:
    results = []
    for number, entity in enumerate(document.entities):
        region: dict[str, Any] = {"id": f"e{number}", "to_name": "text"}
        place = {"start": entity.start, "end": entity.end, "text": entity.text}
        score = {} if entity.score is None else {"score": entity.score}
        results.append(
            region | {"from_name": "label", "type": "labels", "value": place | {"labels": [entity.label]}} | score
        )
        if entity.status:
            results.append(
                region | {"from_name": "status", "type": "choices", "value": place | {"choices": [entity.status]}}
            )
    return results
