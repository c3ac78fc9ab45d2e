"""What an experiment is: its systems, and its protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from medner_jax.config import Config
from medner_jax.config.presets import from_file
from medner_jax.errors import MednerError


@dataclass(frozen=True)
class Prompting:
    """Zero-shot prompting of a chat model, in place of a config."""

    types: Literal["all", "five"] = "all"
    """five: body, symptom, check, disease and treatment. Only those types' gold is scored."""


@dataclass(frozen=True)
class System:
    """One row of the table. Rows whose configs have the same name and `negation` share their runs."""

    name: str
    config: Config | Prompting
    published: str = ""
    """The paper's F1, to stand beside ours."""
    seeds: int | None = None
    """In place of the experiment's."""
    negation: Literal["chunks", "blind"] | None = None
    """Rewrites the corpus first, as `medner convert --negation` does."""
    scored: Literal["all", "presented", "presented by status"] = "all"
    """presented scores only the symptoms that the patient has. A blind model claims every symptom that it finds,
    unless its status is consulted.
    """

    @property
    def run_name(self) -> str:
        if isinstance(self.config, Prompting):
            return f"prompting-{self.config.types}"
        return "-".join(filter(None, (self.config.name, self.negation)))


@dataclass(frozen=True)
class Experiment:
    title: str
    systems: Sequence[System]
    seeds: int = 1
    folds: int = 0
    """Cross-validation over train and dev together; 0 keeps the one split."""
    shares: tuple[int, ...] = (3, 1, 1)
    """How data that comes as one file is divided into train, dev and perhaps test."""
    transfer: bool = False
    """Score on all of each --target corpus, on the types that it shares with the training data."""
    reference: str | None = None
    """The system from which differences are taken, and which gets the table of types; by default the first."""
    published_on: str = ""
    """The corpus and encoder of the published figures."""
    published_types: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = [system.name for system in self.systems]
        if not names or len(set(names)) < len(names) or self.reference not in (None, *names):
            raise MednerError("An experiment needs systems with distinct names, and its reference must be one.")
        if self.seeds < 1 or self.folds == 1 or self.folds < 0 or (self.folds and self.transfer):
            raise MednerError("An experiment needs at least one seed, and either no folds or several and no transfer.")
        by_run = {system.run_name: system.config for system in self.systems}
        if clash := next((s for s in self.systems if by_run[s.run_name] != s.config), None):
            raise MednerError(f'Different configs are both called {clash.run_name}. Override "name" in one of them.')


def named_experiment(name: str | Path) -> Experiment:
    """The experiment in a Python file, or the shipped one with this bare name."""
    return from_file(name, Experiment, "experiment", within="experiments")[0]
