"""Settings, as frozen dataclasses. The defaults are neutral; `configs/` holds the systems."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from tyro.conf import Suppress

from medner_jax.errors import MednerError

Precision = Literal["auto", "float32", "bfloat16"]
Device = Literal["auto", "cpu"]
FormulationName = Literal["auto", "cpu", "accelerator"]


class _Section:
    """Checks settings as they are made, so that a config file is held to the same rules as a flag."""

    def __post_init__(self) -> None:
        for name, hint in get_type_hints(type(self)).items():
            value = getattr(self, name)
            if hint == tuple[str, ...]:  # One name will do for a list of them, and a Path for a string.
                object.__setattr__(self, name, tuple(map(str, [value] if isinstance(value, str | Path) else value)))
            elif isinstance(value, Path):
                object.__setattr__(self, name, str(value))
            elif get_origin(hint) is Literal:
                self._require(value in get_args(hint), name, f"one of {', '.join(get_args(hint))}")
            elif hint in (int, float, bool, str):
                accepted = (int, float) if hint is float else hint
                self._require(isinstance(value, accepted), name, f"of type {hint.__name__}")
            if isinstance(value, int | float):
                self._require(0 <= value < float("inf"), name, "zero or more")
            if name.endswith("dropout"):
                self._require(value < 1, name, "below 1")
        self._check()

    def _check(self) -> None:
        """Rules particular to the section."""

    def _require(self, holds: bool, name: str, rule: str) -> None:
        if not holds:
            section = type(self).__name__.removesuffix("Config").lower()
            setting = f"{section}.{name}".lstrip(".")
            raise MednerError(f"The setting {setting} must be {rule}, not {getattr(self, name)!r}.")


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(_Section):
    """The pretrained encoder."""

    name: str = "ShannonAI/ChineseBERT-base"
    """A Hub name or a folder: ChineseBERT, or any checkpoint with BERT's architecture."""
    stand_in: Annotated[tuple[str, str] | None, Suppress] = None
    """An encoder, and another to use if the Hub refuses the first. Naming an encoder turns this off."""
    dropout: float = 0.1
    attention_dropout: float = 0.1
    freeze_glyphs: bool = False
    """Leave ChineseBERT's 40-million-value glyph table as it is, which saves optimizer memory."""
    frozen: bool = False
    """Use the encoder as it is, and train only what sits on it."""
    kind: Literal["pretrained", "small", "word2vec", "glove"] = "pretrained"
    """small puts gated convolutions on the pretrained character vectors. The last two are static vectors alone."""
    vectors: str | None = None
    """A file of static vectors. Without one, Word2Vec is trained on the training texts and any --unlabelled."""
    width: int = 192
    """Of the small encoder or the twin, or of the Word2Vec vectors to train."""
    dilations: tuple[int, ...] = (1, 1, 2, 4, 1, 1)
    """One for each layer of the small encoder, which sees as far to each side as their sum."""

    def _check(self) -> None:
        self._require(self.width > 1, "width", "at least 2")
        self._require(all(0 < dilation < 32 for dilation in self.dilations), "dilations", "from 1 to 31")

    @property
    def is_static(self) -> bool:
        return self.kind in ("word2vec", "glove")


@dataclass(frozen=True, kw_only=True)
class ModelConfig(_Section):
    """What sits on the encoder. Widths and head counts follow the encoder's."""

    max_length: int = 128
    """Tokens in a window, [CLS] and [SEP] included. Longer texts are read in several windows."""
    convolutions: int = 3
    """Layers in the local branch; 0 removes the branch."""
    kernel_width: int = 3
    attention: bool = True
    """Self-attention after the convolutions."""
    attention_residual: bool = False
    """Add the attention's input to its output. The paper does not."""
    bilstm: bool = True
    """The global branch."""
    lstm_units: int | None = None
    """Units in each direction; by default half the encoder's width."""
    gate: Literal["concat", "sum", "none"] = "concat"
    """How the global gate joins the sentence vector to each state: the paper's way, Xu's, or not at all."""
    gca: bool = False
    """GCA's chain of BiLSTM, two RNNs, gates and attention, in place of both branches. Its BiLSTM has a third of the
    encoder's width in each direction."""
    deepfm: bool = True
    """Score tags with DeepFM, rather than one dense layer."""
    factors: int = 8
    deep_widths: tuple[int, ...] = (400, 400, 400)
    terms: bool = False
    """Show the model where the training mentions occur in a text, by spelling and by sound. It then stores them."""
    twin: float = 0.0
    """Train a small encoder beside the main one, with a loss of its own, and give it this share of the tag scores."""
    decoder: Literal["masked_crf", "nested_crf", "crf", "softmax"] = "masked_crf"
    """Only nested_crf finds entities that overlap."""
    depth: int = 3
    """How many entities nested_crf can find at one character."""
    cross_entropy: float = 0.0
    """The share of the loss that is each character's cross-entropy rather than the decoder's."""
    fragments: Literal["drop", "keep"] = "drop"
    """What becomes of ill-formed runs of tags, which only the softmax and the plain CRF can give."""
    min_score: float = 0.0
    """The model's default for predict --min-score. It is lowered to half of the dev F1, if that is less."""
    status: bool = True
    """Learn each finding's status too, if the training data has statuses."""
    context: Literal["auto", "turn", "dialogue"] = "auto"
    """Read a dialogue's turns one by one or together; auto reads them together when status is learned."""
    dropout: float = 0.1

    def _check(self) -> None:
        self._require(self.max_length >= 16, "max_length", "at least 16")
        self._require(self.kernel_width % 2 == 1, "kernel_width", "odd")
        self._require(self.factors > 0, "factors", "at least 1")
        self._require(2 <= self.depth <= 8, "depth", "from 2 to 8")
        self._require(self.lstm_units != 0, "lstm_units", "at least 1")
        self._require(not self.gca or (self.lstm_units or 0) % 4 == 0, "lstm_units", "a multiple of 4 for GCA")
        for name in ("twin", "cross_entropy", "min_score"):
            self._require(getattr(self, name) <= 1, name, "at most 1")
        self._require(all(width > 0 for width in self.deep_widths), "deep_widths", "positive")

    @property
    def nests(self) -> bool:
        return self.decoder == "nested_crf"


@dataclass(frozen=True, kw_only=True)
class TrainConfig(_Section):
    """Optimisation."""

    epochs: int = 5
    min_steps: int = 0
    """A small corpus gets more epochs, until it has this many updates. Naming the epochs turns this off."""
    batch_size: int = 16
    """Windows in one update, over all devices."""
    encoder_rate: float = 5e-5
    head_rate: float = 5e-4
    transition_rate: float = 1e-2
    twin_rate: float = 3e-3
    warmup: float = 0.1
    """The share of steps over which rates rise; they then fall linearly to zero."""
    weight_decay: float = 0.01
    clip_norm: float = 1.0
    misspelling: float = 0.0
    """The share of training mentions that are misspelt, afresh at each step, with characters of the same sound."""
    gold_repeats: int = 1
    """Beside a teacher's labels, each annotated text is shown this many times an epoch."""
    patience: int = 3
    """Stop after this many dev scorings without a better F1; 0 never stops early."""
    accumulation: int = 1
    """Take each batch in this many parts. The update is the same, in less memory."""
    remat: bool = False
    """Recompute the encoder's layers in the backward pass: slower, in much less memory."""
    checkpoint_seconds: float = 600
    """Time between checkpoints."""

    def _check(self) -> None:
        for name in ("epochs", "batch_size", "accumulation", "clip_norm", "gold_repeats"):
            self._require(getattr(self, name) > 0, name, "above 0")
        self._require(self.warmup < 1, "warmup", "below 1")
        self._require(self.misspelling < 1, "misspelling", "below 1")


@dataclass(frozen=True, kw_only=True)
class ReadConfig(_Section):
    """What a file may leave open. Each is needed only when a message asks for it."""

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
        """When unlabelled files are read too, the options that describe a table are theirs."""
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
class StatusConfig(_Section):
    """How findings are assessed."""

    source: Literal["auto", "rules", "learned", "none"] = "auto"
    """auto takes a model's learned status if that beat the rules on dev."""
    findings: tuple[str, ...] = ()
    """The types to assess, in place of the model's or the usual ones."""
    rules: str | None = None
    """A TOML file of further cues."""
    synonyms: str | None = None

    def findings_among(self, labels: Sequence[str]) -> tuple[str, ...]:
        if unknown := [name for name in self.findings if name not in labels]:
            raise MednerError(f"--findings names {', '.join(unknown)}, but the types are {', '.join(labels)}.")
        return self.findings


@dataclass(frozen=True, kw_only=True)
class Config(_Section):
    """Train a tagger."""

    name: str = "custom"
    """Names the run folder. A config file gives its own name."""
    data: str | None = None
    """A folder of train, dev and test files, one file, hf:owner/name, or a known name: sample, cmedqaner. By default
    the teacher's data, or else sample."""
    out: str | None = None
    """The run folder; by default runs/<config>-<data>."""
    backup: str | None = None
    """A folder, such as one on Drive, that gets a copy of each checkpoint, and from which a lost run resumes."""
    with_terms: Annotated[bool, Suppress] = False
    """Consent to the backup holding the training mentions, which a model with term features stores."""
    init: str | None = None
    """Start from this run, export or hf:owner/name, instead of from the pretrained encoder."""
    teacher: str | None = None
    """A trained model that labels the unlabelled text. Its encoder takes the place of the pretrained one."""
    unlabelled: tuple[str, ...] = ()
    """Files of raw text for the teacher to label, or to train Word2Vec on, in any form that predict reads."""
    words: tuple[str, ...] = ()
    """Lists of the field's words, one to a line, for a model with term features. It then stores them."""
    machine_labels: Annotated[bool, Suppress] = False
    """Train on labels that await review too. They are never dev or test gold."""
    findings: tuple[str, ...] = ()
    """The types that get a status. By default, those that the common label sets call symptoms, signs or diseases."""
    seed: int = 0
    test: Annotated[bool, Suppress] = True
    """Score the test set at the end. Turn it off while choosing settings."""
    precision: Precision = "auto"
    """The operands of matrix products; auto takes bfloat16 where the hardware gains by it."""
    device: Device = "auto"
    """cpu trains on the processor even where there is an accelerator."""
    formulation: FormulationName = "auto"
    """How the same model is arranged for speed; auto follows the device. A CPU can run either."""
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
        """A copy with some settings changed, as flags would: `config.override({"train.epochs": 3})`."""
        settings = {setting_name(key): value for key, value in settings.items()}
        changed = self.settings()
        # These two defaults give way to what the caller names.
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
        """Every setting under its dotted name."""
        flat: dict[str, Any] = {}
        for name, value in dataclasses.asdict(self).items():
            flat |= {f"{name}.{k}": v for k, v in value.items()} if name in _SECTIONS else {name: value}
        return flat

    @staticmethod
    def from_settings(settings: Mapping[str, Any]) -> "Config":
        """The inverse of `settings`, also after a trip through JSON."""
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
    """`--train.batch-size` is the setting `train.batch_size`."""
    return flag.removeprefix("--").replace("-", "_")
