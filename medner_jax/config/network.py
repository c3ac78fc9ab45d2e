"""Settings that define the network. An export needs these to predict."""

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
class ModelConfig(Section):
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
