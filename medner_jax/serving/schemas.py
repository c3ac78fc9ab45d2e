"""The API's requests and answers, as OpenAPI describes them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, StrictInt, StrictStr


class Turn(BaseModel):
    """Texts of one request that have the same dialogue are read together."""

    model_config = ConfigDict(extra="forbid")

    text: StrictStr
    dialogue: StrictStr | StrictInt | None = None
    speaker: StrictStr | StrictInt | None = Field(None, examples=["patient", "医生"])


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"texts": ["头痛三天，没有发烧"]}]})

    texts: list[StrictStr | Turn] = Field(fail_fast=True)
    highlight: bool = Field(False, description="Also give each text as escaped HTML, with its entities marked.")


class Entity(BaseModel):
    """Offsets count code points, end exclusive. What is not known is left out."""

    start: int
    end: int
    label: str
    text: str
    score: float | None = None
    source: str | None = None
    concept: str | None = None
    status: str | None = Field(None, examples=["present", "absent", "uncertain"])
    cue: str | None = None
    subject: str | None = None
    historical: bool | None = None
    duration: str | None = None
    duration_days: float | None = None


class Document(Turn):
    entities: list[Entity]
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
