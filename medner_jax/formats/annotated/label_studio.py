"""Label Studio: reading its JSON and JSON-MIN exports."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from medner_jax.config import ReadConfig
from medner_jax.formats.annotated.dialects import make_mark
from medner_jax.formats.annotated.items import Item, make_item
from medner_jax.formats.annotated.offsets import Mark, Marked, Usual
from medner_jax.formats.decoding import open_text
from medner_jax.formats.json_text import json_records
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.formats.texts.columns import describe_missing_column, find_text_columns
from medner_jax.records import STATUSES
from medner_jax.records.review import without_review_field

SOURCE_NOTE = "source: "
"""The prefix of the note that shows reviewers where a proposed region came from."""

_LINK = re.compile(r"(/data/|(https?|s3|gs|azure-blob)://)\S+")
_LOOSE_STATUSES = "loose_statuses"
_FLAT_KEYS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")


def unflatten_json_min(records: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Group JSON-MIN's flat records, one for each annotation, into tasks. Other records pass through unchanged."""

    def task_id(placed: tuple[str, Any]) -> Any:
        record = placed[1]
        is_flat = isinstance(record, dict) and "annotation_id" in record and "entities" not in record
        return ("task", record.get("id", placed[0])) if is_flat else None

    for task, group in itertools.groupby(records, task_id):
        if task is None:
            yield from group
            continue
        places, flats = zip(*group, strict=True)
        data = {
            key: value
            for key, value in flats[0].items()
            if key not in _FLAT_KEYS and not _is_regions(value) and not _statuses_in(value)
        }
        annotations = [
            {
                "completed_by": flat.get("annotator"),
                "result": [{"value": region} for value in flat.values() if _is_regions(value) for region in value],
                _LOOSE_STATUSES: [status for value in flat.values() for status in _statuses_in(value)],
            }
            for flat in flats
            if flat["annotation_id"] not in (None, "")
        ]
        yield places[0], {"id": flats[0].get("id"), "data": data, "annotations": annotations}


def _statuses_in(value: Any) -> list[str]:
    """Return the statuses in a JSON-MIN value, which is one word or a list and is not linked to any region."""
    words = value if isinstance(value, list) else [value]
    return words if all(word in STATUSES for word in words) else []


def _annotation_marks(annotation: Mapping[str, Any], reading: Reading) -> list[Mark]:
    marks, statuses = _marks(_objects(annotation.get("result")), reading), annotation.get(_LOOSE_STATUSES)
    if not statuses or not marks:
        return marks
    if len(statuses) != len(marks):
        raise BadRecord(
            f"It has {len(statuses)} statuses for {len(marks)} regions, and JSON-MIN does not say whose they are.",
            "Export the project as JSON.",
        )
    return [m._replace(details={**m.details, "status": status}) for m, status in zip(marks, statuses, strict=True)]


def _is_regions(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) and "start" in each for each in value)


def task_item(task: Mapping[str, Any], reading: Reading) -> tuple[str, Item]:
    data, wanted = task["data"], reading.options.text_columns
    strings = [key for key, value in data.items() if isinstance(value, str)]
    keys = find_text_columns(strings, wanted) or (strings if len(strings) == 1 and not wanted else None)
    if keys is None or len(keys) != 1:
        raise BadRecord(
            describe_missing_column(strings, wanted), "Name the one data field that was labelled with --text-column."
        )
    text, name = data[keys[0]], f"task {task['id']}" if "id" in task else ""
    fields = ({"id": task["id"]} if "id" in task else {}) | {key: data[key] for key in data if key != keys[0]}

    def annotation() -> Marked | None:
        marks = _proposed_marks(task, reading) if reading.wants_proposals else _chosen_marks(task, reading)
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

    # A submitted task counts as reviewed, even if its imported data says `reviewed: false`.
    item = make_item(text, fields)
    return name, item._replace(document=without_review_field(item.document), annotation=annotation)


def _chosen_marks(task: Mapping[str, Any], reading: Reading) -> list[Mark] | None:
    """Return the task's gold spans, or None. Cancelled annotations and predictions are ignored.

    Raise if annotations disagree, because two people's work is never merged.
    """
    annotations = [
        a for a in _objects(task.get("annotations") or task.get("completions")) if not a.get("was_cancelled")
    ]
    if reading.options.annotator is not None:
        annotations = [each for each in annotations if reading.options.annotator in _names(each)]
    annotations = [each for each in annotations if each.get("ground_truth")] or annotations
    versions = [_annotation_marks(each, reading) for each in annotations]
    if len({frozenset((*mark[:3], mark.details.get("status")) for mark in marks) for marks in versions}) > 1:
        people = ", ".join(_names(each)[0] for each in annotations)
        raise BadRecord(
            f"It has {len(versions)} annotations that disagree (by annotators {people}), and no single ground truth.",
            "Mark one as ground truth in Label Studio, take one person's with --annotator ID, or run `medner vote`.",
        )
    return versions[0] if versions else None


def _proposed_marks(task: Mapping[str, Any], reading: Reading) -> list[Mark] | None:
    """Return the spans of the prediction that a review started from, or else of the last prediction.

    An export gives most predictions only as ids, and those are skipped.
    """
    begun = [annotation.get("prediction") for annotation in _objects(task.get("annotations"))]
    listed = task["predictions"] if isinstance(task.get("predictions"), list) else []
    predictions = [each for each in [*listed, *begun] if isinstance(each, dict) and "result" in each]
    return _marks(_objects(predictions[-1]["result"]), reading) if predictions else None


def _source(region: Mapping[str, Any]) -> str:
    notes = region["meta"].get("text") if isinstance(region.get("meta"), dict) else None
    note = str(notes[0]) if isinstance(notes, list) and notes else ""
    return note.removeprefix(SOURCE_NOTE) if note.startswith(SOURCE_NOTE) else "model"


def annotators(path: str, options: ReadConfig) -> list[str]:
    """Return the ids of the annotators in a Label Studio export."""
    if Path(path).suffix.lower() != ".json":
        return []
    reading = Reading(path, options, quiet=True)
    with open_text(Path(path).expanduser(), reading) as file:
        tasks = (
            (place, task)
            for place, task in unflatten_json_min(json_records(file, reading, by_line=False))
            if isinstance(task, dict)
        )
        read = reading.each(tasks, lambda task: _objects(task.get("annotations") or task.get("completions")))
        return sorted({_names(each)[0] for _, own in read for each in own if not each.get("was_cancelled")})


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
        source = {"source": _source(region)} if reading.wants_proposals else {}
        for label in labels if isinstance(labels, list) else [labels]:
            marks.append(
                make_mark(
                    value["start"],
                    value.get("end", ""),
                    label,
                    value.get("text"),
                    choices.get(str(region.get("id")), {}) | source,
                )
            )
    return marks
