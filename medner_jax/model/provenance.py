"""Where a model came from. This is a record for people: prediction never depends on it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

DEMONSTRATION = (
    "This model is a demonstration: it was trained on the small model-written, model-labelled sample, "
    "and its scores say little about real text."
)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """How a model was made. Names never include local paths, because the model may be shared with others."""

    encoder: str = "unknown"
    """The encoder that was really used, which may be a config's stand-in."""
    encoder_check: dict[str, Any] | None = None
    """For an official ChineseBERT: the result of comparing its outputs with the published ones."""
    init: str | None = None
    teacher: str | None = None
    word_lists: list[str] | None = None
    data: str | None = None
    demonstration: bool = False
    """Whether it was trained on the packaged sample."""
    train_texts: int | None = None
    unlabelled_texts: int | None = None
    train_seconds: float = 0.0
    steps: int = 0
    best_step: int = 0
    resumed_from_step: int = 0
    devices: str | None = None
    precision: str | None = None

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Provenance":
        """Build a Provenance from stored values, ignoring unknown keys, which a later release may add."""
        return cls(**{name: value for name, value in record.items() if name in cls.__dataclass_fields__})

    def record(self) -> dict[str, Any]:
        values = dataclasses.asdict(self)
        return {name: value for name, value in values.items() if value is not None or name == "encoder_check"}
