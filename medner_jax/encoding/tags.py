"""BIOES tags as integers.

With n types the order is O, then n each of B, I, E and S, so that each kind of tag is one contiguous slice.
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
    """Return a tag for each token of the span."""
    begin, inside, end, single = range(1 + span.label, tag_count(types), types)
    return [single] if span.end - span.start == 1 else [begin, *[inside] * (span.end - span.start - 2), end]


def tags_of(spans: Iterable[Span], length: int, types: int) -> Int[np.ndarray, " length"]:
    """Return the tag sequence for these spans, which must not overlap."""
    tags = np.zeros(length, np.int32)
    for span in spans:
        tags[span.start : span.end] = tag_of_each(span, types)
    return tags


def legal_moves(types: int) -> tuple[Bool[np.ndarray, " K"], Bool[np.ndarray, "K K"], Bool[np.ndarray, " K"]]:
    """Return masks of the legal first tags, transitions (the row is the earlier tag) and last tags."""
    kind, label = np.divmod(np.arange(tag_count(types)) - 1, types)
    opens, closes = ~np.isin(kind, (INSIDE, END)), ~np.isin(kind, (BEGIN, INSIDE))
    continues = np.outer(~closes, ~opens) & (label[:, None] == label)
    return opens, np.outer(closes, opens) | continues, closes


def mirrored_tags(types: int) -> Int[np.ndarray, " K"]:
    """Return the tag that each tag becomes when the text is reversed: B and E are swapped."""
    kinds = np.arange(1, tag_count(types)).reshape(4, types)
    return np.append(0, kinds[[END, INSIDE, BEGIN, SINGLE]])
