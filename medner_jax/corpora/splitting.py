"""Splitting a set of documents, deterministically and without leakage between the parts."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Sequence

from medner_jax.corpora.corpus import Split
from medner_jax.errors import MednerError
from medner_jax.records import Document, independent_units
from medner_jax.text import comparable


def divide(whole: Split, shares: Sequence[int]) -> list[Split]:
    """Split into non-empty parts in about these proportions. The seed and the file's order do not affect the split."""
    groups = _group_inseparable(whole.documents)
    if len(groups) < len(shares):
        raise MednerError(
            f"{whole.source} has only {len(groups)} different texts or dialogues, too few to hold some out "
            "for scoring. Add more, or give a folder with train and dev files."
        )
    reached = list(itertools.accumulate(map(len, groups)))
    cuts = [0]
    for done, share in enumerate(itertools.accumulate(shares[:-1]), start=1):
        wanted = sum(count * sum(shares) <= share * reached[-1] for count in reached)
        cuts.append(min(max(wanted, cuts[-1] + 1), len(groups) - (len(shares) - done)))
    return [
        Split(
            f"{share}/{sum(shares)} of {whole.source}",
            [whole.documents[index] for index in sorted(itertools.chain(*groups[first:after]))],
        )
        for share, (first, after) in zip(shares, itertools.pairwise([*cuts, len(groups)]), strict=True)
    ]


def _group_inseparable(documents: Sequence[Document]) -> list[list[int]]:
    """Group the indices of documents that must stay in the same split, and sort the groups by content hash.

    A dialogue's turns stay together, and so do duplicate texts and duplicate dialogues. One shared turn does not link
    two dialogues, because a common turn such as 好的 would join the whole corpus into one group.
    """
    groups: dict[bytes, list[int]] = defaultdict(list)
    for members in independent_units(documents):
        content = "\n".join(comparable(documents[index].text) for index in members)
        groups[hashlib.sha256(content.encode("utf-8", "surrogatepass")).digest()] += members
    return [groups[digest] for digest in sorted(groups)]
