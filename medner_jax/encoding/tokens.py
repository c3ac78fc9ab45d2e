"""A tokenised text, and the conversion between token spans and entities."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from medner_jax.encoding.pinyin import pinyin_ids
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.records import Entity, Span, new_entity
from medner_jax.text import fold


@dataclass(frozen=True, slots=True)
class Tokens:
    text: str
    characters: str
    """The original character of each token."""
    offsets: Int[np.ndarray, " tokens"]
    ids: Int[np.ndarray, " tokens"]
    pinyin: Int[np.ndarray, "tokens 8"] | None

    def spans(self, entities: Iterable[Entity], label_ids: Mapping[str, int]) -> list[Span]:
        """Convert entities to token spans. An entity that has only whitespace or invisible characters is dropped."""
        spans = []
        for entity in entities:
            start, end = self._trim(*np.searchsorted(self.offsets, (entity.start, entity.end)).tolist())
            if start < end:
                spans.append(Span(start, end, label_ids[entity.label]))
        return spans

    def entities(self, spans: Iterable[Span], labels: Sequence[str]) -> tuple[Entity, ...]:
        """Convert scored token spans to entities, with offsets into the original text."""
        entities, text = [], self.text
        is_whole = len(self.characters) == len(text)
        for start, end, label, score in spans:
            mention = self.characters[start:end]
            if mention != mention.strip():
                start, end = self._trim(start, end)
            if start < end:
                if not is_whole:
                    start, end = self.offsets.item(start), self.offsets.item(end - 1) + 1
                entities.append(new_entity(start, end, labels[label], text[start:end], score))
        return tuple(entities)

    def _trim(self, start: int, end: int) -> tuple[int, int]:
        if start == end:
            return start, end
        return start + self.characters[start].isspace(), end - self.characters[end - 1].isspace()


def tokenize(text: str, vocabulary: Vocabulary, *, with_pinyin: bool) -> Tokens:
    ids, offsets = vocabulary.encode(text)
    characters = text if len(ids) == len(text) else "".join([text[offset] for offset in offsets.tolist()])
    return Tokens(text, characters, offsets, ids, pinyin_ids(fold(characters)) if with_pinyin else None)
