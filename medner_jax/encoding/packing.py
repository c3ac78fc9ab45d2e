"""Packing several windows into each row, so that a few compiled shapes serve all text lengths with little padding."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from medner_jax.encoding.pinyin import PINYIN_LENGTH
from medner_jax.encoding.terms import MentionCounts, Terms
from medner_jax.encoding.tokens import Tokens
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.encoding.windows import SPECIAL_TOKENS

SHORTEST_ROW = 32


class Piece(NamedTuple):
    """A window's tokens `start:end`, of which `tagged_start:tagged_end` go to the decoder."""

    tokens: Tokens
    start: int
    tagged_start: int
    tagged_end: int
    end: int
    own_terms: MentionCounts | None = None
    """This training text's own contribution to the gazetteer counts, which is left out of its features."""

    @property
    def size(self) -> int:
        return self.end - self.start + SPECIAL_TOKENS


class Rows(NamedTuple):
    """The model's input. Each window in a row has its own segment id, and id 0 marks tokens outside all windows."""

    ids: Int[np.ndarray, "*B T"]
    pinyin: Int[np.ndarray, "*B T 8"] | None
    positions: Int[np.ndarray, "*B T"]
    segments: Int[np.ndarray, "*B T"]
    """Segment ids of the whole windows. The encoder uses these."""
    characters: Int[np.ndarray, "*B T"]
    """Segment ids without [CLS] and [SEP]. The head uses these."""
    tagged: Int[np.ndarray, "*B T"]
    """Segment ids without [CLS], [SEP] and the untagged context. The decoder uses these."""
    matches: Float[np.ndarray, "*B T width"] | None = None
    """The gazetteer features, if the model has terms."""


class Layout(NamedTuple):
    """The row and column at which each window begins."""

    places: list[tuple[int, int]]
    rows: int
    length: int
    """The shortest of the usual row lengths that holds every row."""


def lay_out(sizes: Sequence[int], max_length: int, *, spread: int = 1) -> Layout:
    """Assign windows to rows, longest first, each to the fullest row that has room (best-fit decreasing).

    The first `spread` windows each get their own row. The batch has that many rows anyway, so this keeps them short.
    """
    places = [(0, 0)] * len(sizes)
    room: list[tuple[int, int]] = []
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        at = bisect.bisect_left(room, (sizes[index], 0))
        fits = at < len(room) and len(room) >= spread
        free, row = room.pop(at) if fits else (max_length, len(room))
        places[index] = (row, max_length - free)
        bisect.insort(room, (free - sizes[index], row))
    fullest = max_length - room[0][0] if room else 1
    return Layout(places, len(room), min(max(SHORTEST_ROW, 1 << (fullest - 1).bit_length()), max_length))


def pack(
    pieces: Sequence[Piece],
    places: Sequence[tuple[int, int]],
    shape: tuple[int, int],
    vocabulary: Vocabulary,
    *,
    with_pinyin: bool,
    terms: Terms | None = None,
) -> Rows:
    """Build rows of this shape, with each piece at its place as `[CLS] tokens [SEP]`."""
    ids, positions, segments, characters, tagged = np.zeros((5, *shape), np.int32)
    pinyin = np.zeros((*shape, PINYIN_LENGTH), np.uint8) if with_pinyin else None
    matches = np.zeros((*shape, terms.width), np.float16) if terms else None
    counting = np.arange(shape[1])
    for (tokens, start, tagged_start, tagged_end, end, own_terms), (row, column) in zip(pieces, places, strict=True):
        first, after = column + 1, column + 1 + end - start
        segment = column + 1
        ids[row, column], ids[row, after] = vocabulary.first, vocabulary.last
        ids[row, first:after] = tokens.ids[start:end]
        positions[row, column : after + 1] = counting[: after + 1 - column]
        segments[row, column : after + 1] = segment
        characters[row, first:after] = segment
        tagged[row, first + tagged_start - start : first + tagged_end - start] = segment
        if pinyin is not None and tokens.pinyin is not None:
            pinyin[row, first:after] = tokens.pinyin[start:end]
        if terms and matches is not None:
            matches[row, first:after] = terms.matches(tokens.characters[start:end], own_terms)
    return Rows(ids, pinyin, positions, segments, characters, tagged, matches)


def pack_alone(tokens: Tokens, vocabulary: Vocabulary, terms: Terms | None = None) -> Rows:
    """Build one row that holds a whole short text and nothing else."""
    piece = Piece(tokens, 0, 0, len(tokens.ids), len(tokens.ids))
    return pack([piece], [(0, 0)], (1, piece.size), vocabulary, with_pinyin=tokens.pinyin is not None, terms=terms)
