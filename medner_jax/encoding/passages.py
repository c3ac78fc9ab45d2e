"""What is cut into windows as one: a text or, for a model that reads dialogues, all of a dialogue's turns."""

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

# One token after each turn says who spoke. BERT has met these as bullets, so they begin as separators.
_PATIENT_MARK, _DOCTOR_MARK = "○", "■"


class Passage(NamedTuple):
    tokens: Tokens
    turns: Sequence[Tokens]
    starts: Sequence[int]
    """Where each turn begins among the tokens."""
    is_dialogue: bool

    def windows(self, max_length: int, *, keep_whole: Sequence[Span] = ()) -> list[Window]:
        """A dialogue's windows have twice the context, so that a question is read with its answer."""
        margin = max_length // (8 if self.is_dialogue else 16)
        return split_windows(self.tokens.characters, max_length, margin=margin, keep_whole=keep_whole)

    def spans(self, entities: Sequence[Iterable[Entity]], label_ids: Mapping[str, int]) -> list[Span]:
        """Where each turn's entities lie among the tokens."""
        return [
            Span(first + span.start, first + span.end, span.label)
            for turn, first, own in zip(self.turns, self.starts, entities, strict=True)
            for span in turn.spans(own, label_ids)
        ]

    def by_turn(self, spans: Iterable[Span]) -> list[list[Span]]:
        """Counted in each turn's own tokens. A span that runs into the next turn ends with its own."""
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
