"""Settings that define the network. An exported model stores them, because it needs them to predict."""

from dataclasses import dataclass
from typing import Annotated, Literal

from tyro.conf import Suppress

from medner_jax.config.section import Section


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(Section):
    """The pretrained encoder."""

    name: str = "ShannonAI/ChineseBERT-base"
    """A Hub name or a folder: ChineseBERT, or any checkpoint with BERT's architecture."""
    stand_in: Annotated[tuple[str, str] | None, Suppress] = None
    """A pair (encoder, fallback). The fallback is used if the Hub refuses the encoder. Setting `name` clears it."""
    dropout: float = 0.1
    attention_dropout: float = 0.1
    freeze_glyphs: bool = False
    """Do not train ChineseBERT's glyph table (40 million values). This saves optimizer memory."""
    frozen: bool = False
    """Freeze the encoder, and train only the layers above it."""
    kind: Literal["pretrained", "small", "word2vec", "glove"] = "pretrained"
    """small is gated convolutions over the pretrained character embeddings. word2vec and glove are static vectors."""
    vectors: str | None = None
    """A file of static vectors. Without one, Word2Vec is trained on the training texts and any --unlabelled."""
    width: int = 192
    """The width of the small encoder, the twin, or the Word2Vec vectors to train."""
    dilations: tuple[int, ...] = (1, 1, 2, 4, 1, 1)
    """The dilation of each layer of the small encoder. Their sum is how far it sees to each side."""

    def _check(self) -> None:
        self._require(self.width > 1, "width", "at least 2")
        self._require(all(0 < dilation < 32 for dilation in self.dilations), "dilations", "from 1 to 31")

    @property
    def is_static(self) -> bool:
        return self.kind in ("word2vec", "glove")


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Section):
    """The layers above the encoder. Their widths and numbers of heads follow the encoder's."""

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
    """Use the global branch, a BiLSTM."""
    lstm_units: int | None = None
    """Units in each direction; by default half the encoder's width."""
    gate: Literal["concat", "sum", "none"] = "concat"
    """How the global gate joins the sentence vector to each state: concat as in the paper, sum as in Xu's model."""
    gca: bool = False
    """Replace both branches with the GCA model: a BiLSTM, two RNNs, gates and attention. Its BiLSTM has a third of the
    encoder's width in each direction."""
    deepfm: bool = True
    """Score tags with DeepFM, rather than one dense layer."""
    factors: int = 8
    deep_widths: tuple[int, ...] = (400, 400, 400)
    terms: bool = False
    """Add gazetteer features: training mentions, matched by spelling and by sound. The model then stores them."""
    twin: float = 0.0
    """Ensemble with a small second encoder (the twin), which has its own loss. This is its weight in the tag scores."""
    decoder: Literal["masked_crf", "nested_crf", "crf", "softmax"] = "masked_crf"
    """Only nested_crf finds entities that overlap."""
    depth: int = 3
    """The maximum nesting depth for nested_crf: how many entities can cover one character."""
    cross_entropy: float = 0.0
    """The weight of per-character cross-entropy in the loss. The decoder's loss has the remaining weight."""
    fragments: Literal["drop", "keep"] = "drop"
    """What to do with invalid tag sequences, such as I without B. Only softmax and crf can produce them."""
    min_score: float = 0.0
    """The model's default for predict --min-score. It is lowered to half of the dev F1, if that is less."""
    status: bool = True
    """Learn each finding's status too, if the training data has statuses."""
    context: Literal["auto", "turn", "dialogue"] = "auto"
    """Read a dialogue's turns one by one or together. auto reads them together if status is learned."""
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
