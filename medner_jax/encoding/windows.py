"""Splitting a long text into overlapping windows, and merging the spans that were found in them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from medner_jax.records import Span
from medner_jax.text import CLAUSE_ENDS, SENTENCE_ENDS

SPECIAL_TOKENS = 2


class Window(NamedTuple):
    """A window encodes tokens `start:end`. The cores cover the text without overlap, and the rest is context."""

    start: int
    core_start: int
    core_end: int
    end: int


def split_windows(characters: str, max_length: int, *, margin: int, keep_whole: Sequence[Span] = ()) -> list[Window]:
    """Split a text into windows. Cut at the end of a sentence if possible, else of a clause, else anywhere.

    A span in `keep_whole` is cut only if it is longer than a window's core. `margin` is the context on each side.
    """
    length, capacity = len(characters), max_length - SPECIAL_TOKENS
    if length <= capacity:
        return [Window(0, 0, length, length)] if length else []
    span_start: dict[int, int] = {}
    for span in sorted(keep_whole):  # Spans that overlap are kept whole together.
        span_start |= dict.fromkeys(range(span.start + 1, span.end), span_start.get(span.start, span.start))
    cuts = [0]
    while (start := max(cuts[-1] - margin, 0)) + capacity < length:
        cut = _best_cut(characters, cuts[-1] + capacity // 3, start + capacity - margin)
        moved = span_start.get(cut, cut)
        cuts.append(moved if moved > cuts[-1] else _first_free_cut(cut, start + capacity - margin, span_start))
    return [
        Window(max(first - margin, 0), first, after, min(after + margin, length))
        for first, after in itertools.pairwise([*cuts, length])
    ]


def _best_cut(characters: str, earliest: int, latest: int) -> int:
    for marks in (SENTENCE_ENDS, CLAUSE_ENDS):
        if cut := 1 + max(characters.rfind(mark, earliest, latest) for mark in marks):
            return cut
    return latest


def _first_free_cut(earliest: int, latest: int, span_start: dict[int, int]) -> int:
    return next((cut for cut in range(earliest, latest) if cut not in span_start), latest)


def join_windows(windows: Sequence[Window], found: Sequence[Sequence[Span]], *, nested: bool = False) -> list[Span]:
    """Merge the windows' spans into one list. All offsets count from the start of the text.

    Each window contributes the spans that overlap its core, so two windows may both report a span that crosses the cut
    between them. The window that saw the whole span wins. If both saw only a part, the parts are joined.
    """
    if len(windows) == 1:
        return list(found[0])
    joined: list[Span] = []
    open_spans: list[Span] = []
    for index, (window, spans) in enumerate(zip(windows, found, strict=True)):
        own = [span for span in spans if span.start < window.core_end and span.end > window.core_start]
        if index:
            open_spans, own = _settle_cut(open_spans, windows[index - 1].end, own, window, nested)
        # A span that ends after this core may still conflict with the next window's spans.
        joined += [span for span in open_spans if span.end <= window.core_end]
        open_spans = [span for span in open_spans if span.end > window.core_end] + own
    return sorted(joined + open_spans)


def _settle_cut(
    left: list[Span], left_edge: int, right: list[Span], window: Window, nested: bool
) -> tuple[list[Span], list[Span]]:
    right_edge, cut = window.start, window.core_start
    near = itertools.product(
        [span for span in left if span.end > right_edge], [span for span in right if span.start < left_edge]
    )
    clashes = [(a, b) for a, b in near if a.start < b.end and b.start < a.end]
    clashes.sort(key=lambda pair: (pair[0][:3] != pair[1][:3], pair[0].label != pair[1].label))
    if nested:
        clashes = _pair_duplicates(
            [(a, b) for a, b in clashes if a.label == b.label and b.start < cut < a.end], left_edge, right_edge
        )
    for a, b in clashes:
        if a not in left or b not in right:
            continue
        a_clipped, b_clipped = a.end == left_edge, b.start == right_edge
        if a_clipped and b_clipped and a.label == b.label:
            left.remove(a)
            right[right.index(b)] = Span(a.start, b.end, a.label, min(a.score, b.score))
        elif (not a_clipped, a.score) >= (not b_clipped, b.score):
            right.remove(b)
        else:
            left.remove(a)
    return left, right


def _pair_duplicates(pairs: list[tuple[Span, Span]], left_edge: int, right_edge: int) -> list[tuple[Span, Span]]:
    """Pair each span with the most similar span of the other window, which is taken to be the same entity.

    When entities may nest, only these pairs conflict. Other overlaps are allowed.
    """

    def disagreement(pair: tuple[Span, Span]) -> int:
        a, b = pair
        return abs(max(a.start, right_edge) - b.start) + abs(a.end - min(b.end, left_edge))

    twins: dict[Span, Span] = {}
    for a, b in sorted(pairs, key=disagreement):
        if a not in twins and b not in twins.values():
            twins[a] = b
    return list(twins.items())
