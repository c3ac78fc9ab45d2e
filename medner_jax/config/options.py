"""Options for reading and writing files, and for assessing findings."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from medner_jax.config.section import Section
from medner_jax.errors import MednerError

OUTPUT_FORMATS = {
    "jsonl": (".jsonl", ".ndjson"),
    "json": (".json",),
    "conll": (".conll", ".bio", ".txt"),
    "doccano": (),
    "label-studio": (),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "xlsx": (".xlsx",),
    "html": (".html", ".htm"),
    "highlight": (),
}
"""Each output format, with the file suffixes that select it. The writers are in `formats/writers/outputs.py`."""


@dataclass(frozen=True, kw_only=True)
class ReadConfig(Section):
    """Options for ambiguous input files. You need one only when a message asks for it."""

    encoding: str | None = None
    text_columns: tuple[str, ...] = ()
    patient_columns: tuple[str, ...] = ()
    doctor_columns: tuple[str, ...] = ()
    dialogue_column: str | None = None
    speaker_column: str | None = None
    sheet: str | None = None
    skip_bad: bool = False
    stray_tags: Literal["refuse", "begin"] = "refuse"
    tag_names: tuple[str, ...] = ()
    ends: Literal["auto", "inclusive", "exclusive"] = "auto"
    offset_unit: Literal["auto", "code-points", "utf-16"] = "auto"
    crlf: Literal["auto", "one", "two"] = "auto"
    annotator: str | None = None
    discontinuous: Literal["refuse", "cover", "split", "skip"] = "refuse"
    empty_rows: Literal["auto", "unlabelled", "no-entities"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        spoken = (*self.text_columns, *self.patient_columns, *self.doctor_columns)
        object.__setattr__(self, "text_columns", tuple(dict.fromkeys(spoken)))

    def for_annotations(self) -> "ReadConfig":
        """Return a copy without the column and sheet options, for reading the annotated files.

        When a command reads unlabelled files too, those options describe the unlabelled files.
        """
        columns: dict[str, Any] = dict.fromkeys(("text_columns", "patient_columns", "doctor_columns"), ())
        return dataclasses.replace(self, **columns, dialogue_column=None, speaker_column=None, sheet=None)

    def _check(self) -> None:
        self._require(
            not set(self.patient_columns) & set(self.doctor_columns), "doctor_columns", "other than the patient's"
        )
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            self._require(False, "encoding", "an encoding's name, such as gb18030 or big5")


@dataclass(frozen=True, kw_only=True)
class StatusConfig(Section):
    """How findings are assessed."""

    source: Literal["auto", "rules", "learned", "none"] = "auto"
    """auto uses the model's learned status if it scored better than the rules on the dev set."""
    findings: tuple[str, ...] = ()
    """The entity types to assess. They replace the model's types or the default ones."""
    rules: str | None = None
    """A TOML file of extra cue words."""
    synonyms: str | None = None

    def findings_among(self, labels: Sequence[str]) -> tuple[str, ...]:
        if unknown := [name for name in self.findings if name not in labels]:
            raise MednerError(f"--findings names {', '.join(unknown)}, but the types are {', '.join(labels)}.")
        return self.findings
