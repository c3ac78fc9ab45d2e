"""Label Studio's ML-backend protocol. Its requests contain credentials and URLs, which this service never uses."""

import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from fastapi import APIRouter, Response

from medner_jax.formats.writers.label_studio import Controls, labelling_config, prediction
from medner_jax.records import STATUSES, Document
from medner_jax.serving.guard import HEADERS, json_response
from medner_jax.serving.limits import Refusal
from medner_jax.serving.schemas import Setup, Task, Tasks

Reader = Callable[[Sequence[Document]], Awaitable[list[Document]]]


class _Project(NamedTuple):
    controls: Controls
    field: str
    labels: dict[str, str]
    """Maps each of the model's types that the project has to the project's name for it."""


def backend(read: Reader, labels: Sequence[str], version: str) -> APIRouter:
    """Build the backend's routes. Label Studio skips the tasks that already have a prediction of this `version`."""
    router = APIRouter(tags=["Label Studio"])

    @router.get("/label-config.xml", response_class=Response)
    async def label_config() -> Response:
        """Return a labelling config with the model's entity types."""
        return Response(labelling_config(labels), headers=HEADERS, media_type="text/plain")

    @router.post("/setup")
    async def setup(_: Setup) -> Response:
        return json_response({"model_version": version})

    @router.post("/predict")
    async def predict(request: Tasks) -> Response:
        project = _parse_project(request.label_config or labelling_config(labels), labels)
        found = await read(
            [_document_from_task(task, number, project.field) for number, task in enumerate(request.tasks)]
        )
        return json_response(
            {"results": [prediction(_with_project_labels(d, project), version, project.controls) for d in found]}
        )

    @router.post("/webhook")
    async def webhook() -> Response:
        """Ignore the event, because the service never trains."""
        return json_response({"status": "Unknown event"})

    return router


def _parse_project(config: str, labels: Sequence[str]) -> _Project:
    if "<!DOCTYPE" in config:
        raise Refusal(422, "The labelling config has a DOCTYPE, which Label Studio's never do.")
    try:
        view = ElementTree.fromstring(config)
    except (ElementTree.ParseError, UnicodeError):
        raise Refusal(422, "The labelling config is not valid XML.") from None
    texts = {text.get("name"): text for text in view.iter("Text")}
    for control in (each for each in view.iter("Labels") if each.get("toName") in texts):
        text, names = texts[control.get("toName")], _match_label_names(control, labels)
        if names and text.get("valueType", "text").lower() != "text":
            raise Refusal(422, "The project's tasks are links, which are never followed. Import the texts themselves.")
        if names:
            choices = (c for c in view.iter("Choices") if c.get("toName") == text.get("name") and c.get("perRegion"))
            status = next((c.get("name") for c in choices if {o.get("value") for o in c} >= set(STATUSES)), None)
            controls = Controls(control.get("name", ""), text.get("name", ""), status)
            return _Project(controls, text.get("value", "").removeprefix("$"), names)
    raise Refusal(
        422,
        f"The project has no Labels on a Text with any of {', '.join(labels)}. /label-config.xml fits.",
    )


def _match_label_names(control: ElementTree.Element, labels: Sequence[str]) -> dict[str, str]:
    """Map the model's types to the project's labels.

    A label matches by its value, alias or `predicted_values`, ignoring case. Results must use its alias, if it has one.
    """
    own = {}
    for label in control.iter("Label"):
        for name in (label.get("value", ""), label.get("alias", ""), *label.get("predicted_values", "").split(",")):
            own[name.strip().casefold()] = label.get("alias") or label.get("value", "")
    return {label: own[label.casefold()] for label in labels if label.casefold() in own}


def _document_from_task(task: Task, number: int, field: str) -> Document:
    """Read a task's text and speaker.

    The text is under `$undefined$` if it was imported from a plain text file before the project had a config.
    """
    text = task.data.get(field, task.data.get("$undefined$"))
    if not isinstance(text, str):
        raise Refusal(422, f"tasks[{number}] has no string in the data field that the project's Text tag names.")
    speaker = task.data.get("speaker")
    return Document(text, speaker=speaker if isinstance(speaker, str) else None)


def _with_project_labels(document: Document, project: _Project) -> Document:
    known = (entity for entity in document.entities if entity.label in project.labels)
    return document.with_entities(dataclasses.replace(e, label=project.labels[e.label]) for e in known)
