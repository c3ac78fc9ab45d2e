"""Writing for Label Studio: tasks to import, predictions, and a project's labelling config."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TextIO
from xml.etree import ElementTree

from medner_jax.formats.annotated.label_studio import SOURCE_NOTE
from medner_jax.formats.writers.losses import Losses
from medner_jax.formats.writers.native import other_fields, write_array
from medner_jax.records import STATUSES, Document
from medner_jax.records.review import certainty, is_unreviewed
from medner_jax.render.colours import ink_of


class Controls(NamedTuple):
    """The names of a labelling config's tags."""

    labels: str = "label"
    text: str = "text"
    status: str | None = "status"


def write_label_studio(documents: Iterable[Document], file: TextIO, losses: Losses) -> None:
    """Write the tasks. Machine labels are written as predictions, so they are not mistaken for reviewed annotations."""

    def task(document: Document) -> dict[str, Any]:
        by_machine = is_unreviewed(document)
        losses.details(document, held=("fields", "annotated", "status", "score", *["source"] * by_machine))
        if by_machine:
            return task_of(document, {"medner-jax": document})
        return task_of(document, {}) | ({"annotations": [{"result": _regions(document)}]} if document.annotated else {})

    write_array(map(task, documents), file)


def task_of(document: Document, predictions: Mapping[str, Document]) -> dict[str, Any]:
    """Build a task with these predictions.

    The data gets no `reviewed: false` field, because it would remain after the review. A prediction already shows that
    the labels are unreviewed.
    """
    task: dict[str, Any] = {"data": {"text": document.text} | other_fields(replace(document, awaits_review=False))}
    return task | ({"predictions": [prediction(own, name) for name, own in predictions.items()]} if predictions else {})


def prediction(document: Document, version: str, controls: Controls | None = None) -> dict[str, Any]:
    """Build a prediction. Its score is the lowest entity score, so Label Studio can show uncertain texts first."""
    score = {"score": certainty(document)} if any(entity.score is not None for entity in document.entities) else {}
    return {"model_version": version, **score, "result": _regions(document, controls)}


def _regions(document: Document, controls: Controls | None = None) -> list[dict[str, Any]]:
    """Return a result for each entity, and another for its status. Label Studio links the two by their shared id."""
    results, controls = [], controls or Controls()
    for number, entity in enumerate(document.entities):
        shared: dict[str, Any] = {"id": f"e{number}", "to_name": controls.text}
        span = {"start": entity.start, "end": entity.end, "text": entity.text}
        score_and_source: dict[str, Any] = {} if entity.score is None else {"score": entity.score}
        score_and_source |= {"meta": {"text": [SOURCE_NOTE + entity.source]}} if entity.source else {}
        value = span | {"labels": [entity.label]}
        results.append(shared | {"from_name": controls.labels, "type": "labels", "value": value} | score_and_source)
        if entity.status and controls.status:
            value = span | {"choices": [entity.status]}
            results.append(shared | {"from_name": controls.status, "type": "choices", "value": value})
    return results


def labelling_config(labels: Sequence[str], *, shown: Sequence[str] = ()) -> str:
    """Return the XML labelling config for a project. `shown` names the data fields to display above the text."""
    view, names = ElementTree.Element("View"), Controls()
    choices = ElementTree.SubElement(view, "Labels", name=names.labels, toName=names.text)
    for label in labels:
        ElementTree.SubElement(choices, "Label", value=label, background=ink_of(label))
    for field in shown:
        ElementTree.SubElement(view, "Header", value=f"${field}", size="6")
    ElementTree.SubElement(view, "Text", name=names.text, value="$text", granularity="symbol")
    options = {"perRegion": "true", "choice": "single", "showInline": "true"}
    choices = ElementTree.SubElement(view, "Choices", options, name=str(names.status), toName=names.text)
    for status in STATUSES:
        ElementTree.SubElement(choices, "Choice", value=status)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"
