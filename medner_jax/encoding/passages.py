"""Passages, the units that are cut into windows: one text, or a whole dialogue if the model reads dialogues."""

import bisect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medner_jax.encoding.pinyin import PINYIN_LENGTH
from medner_jax.encoding.tokens import Tokens
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.encoding.windows import Window, split_windows
from medner_jax.records import Entity, Span

# A token after each turn marks the speaker. BERT saw these symbols as bullets, so it already treats them as separators.
_PATIENT_MARK, _DOCTOR_MARK = "○", "■"


class Passage(NamedTuple):
    tokens: Tokens
    turns: Sequence[Tokens]
    starts: Sequence[int]
    """Where each turn begins among the tokens."""
    is_dialogue: bool

    def windows(self, max_length: int, *, keep_whole: Sequence[Span] = ()) -> list[Window]:
        """Split the passage into windows. A dialogue gets twice the context, to keep a question with its answer."""
        margin = max_length // (8 if self.is_dialogue else 16)
        return split_windows(self.tokens.characters, max_length, margin=margin, keep_whole=keep_whole)

    def spans(self, entities: Sequence[Iterable[Entity]], label_ids: Mapping[str, int]) -> list[Span]:
        """Convert each turn's entities to spans of the passage's tokens."""
        return [
            Span(first + span.start, first + span.end, span.label)
            for turn, first, own in zip(self.turns, self.starts, entities, strict=True)
            for span in turn.spans(own, label_ids)
        ]

    def by_turn(self, spans: Iterable[Span]) -> list[list[Span]]:
        """Group spans by turn, with offsets in that turn's tokens. A span that runs past its turn's end is clipped."""
        if not self.is_dialogue:
            return [list(spans)]
        found: list[list[Span]] = [[] for _ in self.turns]
        for start, end, label, score in spans:
            turn = bisect.bisect(self.starts, start + 1) - 1
            first, length = self.starts[turn], len(self.turns[turn].ids)
            if max(start - first, 0) < min(end - first, length):
                found[turn].append(Span(max(start - first, 0), min(end - first, length), label, score))
        return found


def text_passage(tokens: Tokens) -> Passage:
    return Passage(tokens, (tokens,), (0,), False)


def dialogue_passage(turns: Sequence[Tokens], by_doctor: Sequence[bool], vocabulary: Vocabulary) -> Passage:
    marks, _ = vocabulary.encode(_PATIENT_MARK + _DOCTOR_MARK)
    ids = np.concatenate(
        [part for turn, doctor in zip(turns, by_doctor, strict=True) for part in (turn.ids, marks[[+doctor]])]
    )
    silence = np.zeros((1, PINYIN_LENGTH), np.uint8)
    sounds = [part for turn in turns if turn.pinyin is not None for part in (turn.pinyin, silence)]
    characters = "".join(f"{turn.characters}\n" for turn in turns)
    tokens = Tokens(characters, characters, np.arange(len(ids)), ids, np.concatenate(sounds) if sounds else None)
    return Passage(tokens, turns, [0, *itertools.accumulate(len(turn.ids) + 1 for turn in turns[:-1])], True)
