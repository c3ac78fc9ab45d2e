"""Everything that a trained tagger consists of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from medner_jax.clinical.knowledge import Rules
from medner_jax.config import Config
from medner_jax.encoding.packing import Piece, Rows, pack
from medner_jax.encoding.passages import Passage, alone, dialogue
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.tokens import Tokens, tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.evaluation.calibration import Calibration
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.nn.bert import Architecture
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.tagger import Params, Tagger
from medner_jax.records import Document


@dataclass(frozen=True, eq=False)
class Model:
    config: Config
    architecture: Architecture
    vocabulary: Vocabulary = field(repr=False)
    labels: tuple[str, ...]
    params: Params = field(repr=False)
    about: dict[str, Any] = field(default_factory=dict)
    """Where it came from: the encoder that was really used, the data, and how training went."""
    checksum: int | None = None
    """Of the stored weights, once it has been read from an export."""
    findings: tuple[str, ...] = ()
    """The types that get a status."""
    status_labels: tuple[str, ...] = ()
    """Those of them whose status was learned."""
    calibration: Calibration | None = None
    """From the decoder's probabilities to scores."""
    terms: Terms | None = field(default=None, repr=False)
    training_texts: TrainingTexts = field(default=TrainingTexts(), repr=False)
    """Its own, and those of its teacher and of the model that it started from."""

    def tagger(self, form: Formulation = PLAIN) -> Tagger:
        return Tagger(self.config, self.architecture, len(self.labels), form, learns_status=bool(self.status_labels))

    def tokenize(self, text: str) -> Tokens:
        return tokenize(text, self.vocabulary, with_pinyin=self.architecture.is_chinesebert)

    def pack(self, pieces: Sequence[Piece], places: Sequence[tuple[int, int]], shape: tuple[int, int]) -> Rows:
        with_pinyin = self.architecture.is_chinesebert
        return pack(pieces, places, shape, self.vocabulary, with_pinyin=with_pinyin, terms=self.terms)

    def passages(self, consultation: Sequence[Document], rules: Rules) -> list[Passage]:
        turns, context = [self.tokenize(document.text) for document in consultation], self.config.model.context
        if context == "turn" or (context == "auto" and not self.status_labels):
            return list(map(alone, turns))
        # Of speakers with unknown names, the first is taken for the patient.
        first = consultation[0].speaker
        roles = [rules.role_of(d.speaker) or ("patient" if d.speaker == first else "doctor") for d in consultation]
        return [dialogue(turns, [role == "doctor" for role in roles], self.vocabulary)]
