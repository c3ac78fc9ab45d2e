"""Everything that a trained tagger consists of."""

from dataclasses import dataclass, field
from typing import Any, Literal

from medner_jax.config import Config
from medner_jax.encoding.row_encoder import RowEncoder
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.evaluation.calibration import Calibration
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.model.provenance import Provenance
from medner_jax.nn.bert import Architecture
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.tagger import Params, Tagger


@dataclass(frozen=True, eq=False)
class Model:
    config: Config
    architecture: Architecture
    vocabulary: Vocabulary = field(repr=False)
    labels: tuple[str, ...]
    params: Params = field(repr=False)
    provenance: Provenance = field(default_factory=Provenance)
    checksum: int | None = None
    """The checksum of the stored model. It is set only if the model was read from an export."""
    findings: tuple[str, ...] = ()
    """The types that get a status."""
    status_labels: tuple[str, ...] = ()
    """The types in `findings` whose status the model has learned."""
    calibration: Calibration | None = None
    """Maps the decoder's probabilities to calibrated scores."""
    terms: Terms | None = field(default=None, repr=False)
    training_texts: TrainingTexts = field(default=TrainingTexts(), repr=False)
    """The texts that this model, its teacher and its --init model were trained on."""
    status_source: Literal["rules", "learned"] = "rules"
    """The default source of statuses, which is the one that scored better on the dev set."""

    def tagger(self, form: Formulation = PLAIN) -> Tagger:
        return Tagger(self.config, self.architecture, len(self.labels), form, learns_status=bool(self.status_labels))

    @property
    def reads_dialogues(self) -> bool:
        """Whether a dialogue's turns are read together, so that a reply can decide a learned status."""
        context = self.config.model.context
        return bool(self.status_labels) if context == "auto" else context != "turn"

    def row_encoder(self) -> RowEncoder:
        return RowEncoder(self.vocabulary, self.architecture.is_chinesebert, self.terms, self.reads_dialogues)

    def summary(self) -> dict[str, Any]:
        """Return the description of the model that goes into `medner.json` and `results.json`."""
        return self.provenance.record() | {"status": self.status_source}
