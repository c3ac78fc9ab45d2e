"""The schemas of the API's requests and responses, which also appear in its OpenAPI description."""

import dataclasses
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr, create_model

from medner_jax import records


class TextWithSpeaker(BaseModel):
    """A text and its speaker. Texts in one request that have the same `dialogue` are processed together."""

    model_config = ConfigDict(extra="forbid")

    text: StrictStr
    dialogue: StrictStr | StrictInt | None = None
    speaker: StrictStr | StrictInt | None = Field(None, examples=["patient", "医生"])


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"texts": ["头痛三天，没有发烧"]}]})

    texts: list[StrictStr | TextWithSpeaker] = Field(fail_fast=True)
    highlight: bool = Field(False, description="Also give each text as escaped HTML, with its entities marked.")


_ENTITY_FIELDS: dict[str, Any] = {
    each.name: (each.type, None if each.default is None else ...)
    for each in dataclasses.fields(records.Entity)
    if each.name in records.ENTITY_KEYS
}
Entity = create_model(
    "Entity", __doc__="Offsets count code points, end exclusive. What is not known is left out.", **_ENTITY_FIELDS
)


class Document(TextWithSpeaker):
    entities: list[Entity]  # type: ignore[valid-type]
    reviewed: bool = Field(description="Always false: a model made these labels, so they cannot be read back as gold.")


class Answer(BaseModel):
    documents: list[Document]
    highlights: list[str] | None = None


class Problem(BaseModel):
    detail: str


class Task(BaseModel):
    data: dict[str, Any]


class Tasks(BaseModel):
    tasks: list[Task] = Field(fail_fast=True)
    label_config: StrictStr | None = None


class Setup(BaseModel):
    label_config: StrictStr | None = Field(None, alias="schema")
