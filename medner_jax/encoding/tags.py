"""BIOES tags as integers.

With n types the order is O, then n each of B, I, E and S, so that a decoder takes each kind as one slice.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Bool, Int

from medner_jax.records import Span

BEGIN, INSIDE, END, SINGLE = range(4)


def tag_count(types: int) -> int:
    return 4 * types + 1


def tag_names(labels: Sequence[str]) -> list[str]:
    return ["O", *(f"{kind}-{label}" for kind in "BIES" for label in labels)]


def tag_of_each(span: Span, types: int) -> list[int]:
    """A tag for each token of the span."""
    begin, inside, end, single = range(1 + span.label, tag_count(types), types)
    return [single] if span.end - span.start == 1 else [begin, *[inside] * (span.end - span.start - 2), end]


def tags_of(spans: Iterable[Span], length: int, types: int) -> Int[np.ndarray, " length"]:
    """The tags of spans that do not overlap."""
    tags = np.zeros(length, np.int32)
    for span in spans:
        tags[span.start : span.end] = tag_of_each(span, types)
    return tags


def legal_moves(types: int) -> tuple[Bool[np.ndarray, " K"], Bool[np.ndarray, "K K"], Bool[np.ndarray, " K"]]:
    """Which tags may come first, which may follow which (row: the earlier tag), and which may come last."""
    kind, label = np.divmod(np.arange(tag_count(types)) - 1, types)
    opens, closes = ~np.isin(kind, (INSIDE, END)), ~np.isin(kind, (BEGIN, INSIDE))
    continues = np.outer(~closes, ~opens) & (label[:, None] == label)
    return opens, np.outer(closes, opens) | continues, closes


def mirrored_tags(types: int) -> Int[np.ndarray, " K"]:
    """The tag that each becomes when a text is read from right to left: B and E change places."""
    kinds = np.arange(1, tag_count(types)).reshape(4, types)
    return np.append(0, kinds[[END, INSIDE, BEGIN, SINGLE]])
