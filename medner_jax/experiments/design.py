"""The definition of an experiment: its systems and its protocol."""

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
    """With "five", only body, symptom, check, disease and treatment are prompted for and scored."""


@dataclass(frozen=True)
class System:
    """One row of the results table. Rows with the same config name and the same `negation` share their runs."""

    name: str
    config: Config | Prompting
    published: str = ""
    """The paper's F1, which is shown next to ours."""
    seeds: int | None = None
    """The number of seeds, if it differs from the experiment's."""
    negation: Literal["chunks", "blind"] | None = None
    """Rewrites the corpus first, as `medner convert --negation` does."""
    scored: Literal["all", "presented", "presented by status"] = "all"
    """"presented" scores only the symptoms that the patient has.

    A negation-blind model then counts every symptom that it finds as present. With "presented by status", only the
    symptoms whose predicted status is present count.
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
    """The number of cross-validation folds, made from train and dev together. With 0, the usual split is used."""
    shares: tuple[int, ...] = (3, 1, 1)
    """The proportions in which a single data file is split into train, dev and, optionally, test."""
    transfer: bool = False
    """Score on the whole of each --target corpus, using only the types that it shares with the training data."""
    reference: str | None = None
    """The system that the others are compared with, and whose per-type scores are reported. By default, the first."""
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
    """Load an experiment from a Python file, or a shipped experiment by its name."""
    return from_file(name, Experiment, "experiment", within="experiments")[0]
