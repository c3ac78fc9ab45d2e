"""The settings of a training run."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from tyro.conf import Suppress

from medner_jax.config.network import EncoderConfig, ModelConfig
from medner_jax.config.options import ReadConfig
from medner_jax.config.section import Section
from medner_jax.errors import MednerError

Precision = Literal["auto", "float32", "bfloat16"]
Device = Literal["auto", "cpu"]
FormulationName = Literal["auto", "cpu", "accelerator"]


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Section):
    """Optimisation."""

    epochs: int = 5
    min_steps: int = 0
    """Add epochs until training has this many updates, for a small corpus. Setting the epochs turns this off."""
    batch_size: int = 16
    """Windows in one update, over all devices."""
    encoder_rate: float = 5e-5
    head_rate: float = 5e-4
    transition_rate: float = 1e-2
    twin_rate: float = 3e-3
    warmup: float = 0.1
    """The fraction of steps over which the learning rates rise. They then fall linearly to zero."""
    weight_decay: float = 0.01
    clip_norm: float = 1.0
    misspelling: float = 0.0
    """Homophone augmentation: the fraction of training mentions to misspell, drawn again at each step."""
    gold_repeats: int = 1
    """When training with a teacher's labels, show each annotated text this many times per epoch."""
    patience: int = 3
    """Stop after this many dev evaluations without a better F1. 0 turns early stopping off."""
    accumulation: int = 1
    """Gradient accumulation: split each batch into this many parts. The update is the same but needs less memory."""
    remat: bool = False
    """Recompute the encoder's layers in the backward pass. This is slower but needs much less memory."""
    checkpoint_seconds: float = 600
    """Time between checkpoints."""

    def _check(self) -> None:
        for name in ("epochs", "batch_size", "accumulation", "clip_norm", "gold_repeats"):
            self._require(getattr(self, name) > 0, name, "above 0")
        self._require(self.warmup < 1, "warmup", "below 1")
        self._require(self.misspelling < 1, "misspelling", "below 1")


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    """Train a tagger."""

    name: str = "custom"
    """Used in the name of the run folder. By default it is the config file's name."""
    data: str | None = None
    """A folder of train, dev and test files, one file, hf:owner/name, or a known name: sample, cmedqaner. By default
    the teacher's data, or else sample."""
    out: str | None = None
    """The run folder; by default runs/<config>-<data>."""
    backup: str | None = None
    """A folder, such as one on Drive, that gets a copy of each checkpoint. A lost run resumes from it."""
    with_terms: Annotated[bool, Suppress] = False
    """Allow the backup to hold the training mentions, which a model with term features stores."""
    init: str | None = None
    """Start from this run, export or hf:owner/name, instead of from the pretrained encoder."""
    teacher: str | None = None
    """A trained model that labels the unlabelled text. Its encoder replaces the pretrained one."""
    unlabelled: tuple[str, ...] = ()
    """Files of raw text for the teacher to label, or to train Word2Vec on, in any form that predict reads."""
    words: tuple[str, ...] = ()
    """Lists of domain words, one per line, for a model with term features. The model then stores them."""
    machine_labels: Annotated[bool, Suppress] = False
    """Also train on unreviewed machine labels. They are never used in the dev or test set."""
    findings: tuple[str, ...] = ()
    """The entity types that get a status. By default, the usual labels for symptoms, signs and diseases."""
    seed: int = 0
    test: Annotated[bool, Suppress] = True
    """Score the test set at the end. Turn it off while choosing settings."""
    precision: Precision = "auto"
    """The number type for matrix products. auto uses bfloat16 on hardware where it is faster."""
    device: Device = "auto"
    """cpu trains on the CPU even if there is an accelerator."""
    formulation: FormulationName = "auto"
    """Which of two equivalent implementations of the model to run. auto suits the device. A CPU can run either."""
    encoder: EncoderConfig = dataclasses.field(default_factory=EncoderConfig)
    model: ModelConfig = dataclasses.field(default_factory=ModelConfig)
    train: TrainConfig = dataclasses.field(default_factory=TrainConfig)
    read: Annotated[ReadConfig, Suppress] = dataclasses.field(default_factory=ReadConfig)

    def _check(self) -> None:
        self._require(self.seed < 2**32, "seed", "below 2**32")
        if self.unlabelled and not self.teacher and self.encoder.kind != "word2vec":
            raise MednerError("--unlabelled needs a --teacher: the trained model that is to label those texts.")
        if self.words and not self.model.terms:
            raise MednerError("--words needs term features: use --config best, or add --model.terms True.")

    def override(self, settings: Mapping[str, Any]) -> "Config":
        """Return a copy with some settings changed, as flags would: `config.override({"train.epochs": 3})`."""
        settings = {setting_name(key): value for key, value in settings.items()}
        changed = self.settings()
        # An explicit encoder turns off the fallback, and explicit epochs turn off the minimum number of steps.
        if "encoder.name" in settings:
            changed["encoder.stand_in"] = None
        if "train.epochs" in settings:
            changed["train.min_steps"] = 0
        for key, value in settings.items():
            if key not in changed:
                raise MednerError(f"There is no setting {key!r}. `medner train --help` lists them.")
            changed[key] = value
        return Config.from_settings(changed)

    def settings(self) -> dict[str, Any]:
        """Return all settings as a flat dict with dotted names, such as `train.epochs`."""
        flat: dict[str, Any] = {}
        for name, value in dataclasses.asdict(self).items():
            flat |= {f"{name}.{k}": v for k, v in value.items()} if name in _SECTIONS else {name: value}
        return flat

    @staticmethod
    def from_stored_settings(settings: Mapping[str, Any]) -> "Config":
        """Build a Config from saved dotted settings, skipping those that this release does not know."""
        known = Config().settings()
        return Config.from_settings({key: value for key, value in settings.items() if key in known})

    @staticmethod
    def from_settings(settings: Mapping[str, Any]) -> "Config":
        """Build a Config from the result of `settings`. Lists become tuples, so it may have been stored as JSON."""
        grouped: dict[str, dict[str, Any]] = {section: {} for section in ("", *_SECTIONS)}
        for key, value in settings.items():
            section, _, name = key.rpartition(".")
            grouped[section][name] = tuple(value) if isinstance(value, list) else value
        return Config(**grouped[""], **{name: kind(**grouped[name]) for name, kind in _SECTIONS.items()})


_SECTIONS: dict[str, Any] = {
    "encoder": EncoderConfig,
    "model": ModelConfig,
    "train": TrainConfig,
    "read": ReadConfig,
}


def setting_name(flag: str) -> str:
    """Convert a flag to a setting name: `--train.batch-size` becomes `train.batch_size`."""
    return flag.removeprefix("--").replace("-", "_")
