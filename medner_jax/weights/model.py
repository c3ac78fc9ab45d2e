"""Everything that a trained tagger consists of."""

from dataclasses import dataclass, field
from typing import Any

from medner_jax.config import Config
from medner_jax.encoding.tokens import Tokens, tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.nn.bert import Architecture
from medner_jax.nn.tagger import Params, Tagger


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

    def tagger(self, dtype: Any) -> Tagger:
        return Tagger(self.config, self.architecture, len(self.labels), dtype)

    def tokenize(self, text: str) -> Tokens:
        return tokenize(text, self.vocabulary, with_pinyin=self.architecture.is_chinesebert)
