"""From texts to the packed rows that one model expects."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from medner_jax.encoding.packing import Piece, Rows, pack
from medner_jax.encoding.passages import Passage, dialogue_passage, text_passage
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.tokens import Tokens, tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.records import Document


class RowEncoder(NamedTuple):
    vocabulary: Vocabulary
    with_pinyin: bool
    terms: Terms | None
    joins_turns: bool

    def tokenize(self, text: str) -> Tokens:
        return tokenize(text, self.vocabulary, with_pinyin=self.with_pinyin)

    def passages(
        self, turns: Sequence[Document], by_doctor: Callable[[Sequence[Document]], list[bool]]
    ) -> list[Passage]:
        """Return one passage for the whole consultation if the model joins turns, and otherwise one for each turn."""
        tokens = [self.tokenize(turn.text) for turn in turns]
        return (
            [dialogue_passage(tokens, by_doctor(turns), self.vocabulary)]
            if self.joins_turns
            else list(map(text_passage, tokens))
        )

    def pack(self, pieces: Sequence[Piece], places: Sequence[tuple[int, int]], shape: tuple[int, int]) -> Rows:
        return pack(pieces, places, shape, self.vocabulary, with_pinyin=self.with_pinyin, terms=self.terms)
