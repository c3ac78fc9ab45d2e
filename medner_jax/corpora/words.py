"""Word lists, which tell a model with term features where the words of its field lie."""

from collections import Counter
from collections.abc import Sequence

import ahocorasick_rs

from medner_jax.corpora.corpus import Split
from medner_jax.errors import MednerError
from medner_jax.formats.dictionaries import read_entries
from medner_jax.lexicon import lookup_key
from medner_jax.text import fold_visible

# A list that was made apart from the labels misses many of the mentions that only one text has.
_MOST_RARE_MENTIONS = 0.8
_ENOUGH_RARE_MENTIONS = 50


def read_words(paths: Sequence[str], train: Split) -> tuple[str, ...]:
    """Folded and sorted. Types and frequencies are ignored."""
    texts = Counter(term for d in train.documents for term in {lookup_key(entity.text) for entity in d.entities})
    rare = {term for term, count in texts.items() if count == 1}
    every: set[str] = set()
    for path in paths:
        words = {lookup_key(entry.words) for entry in read_entries(path, untyped="word")} - {""}
        finder = ahocorasick_rs.AhoCorasick(list(words))
        if not any(finder.find_matches_as_indexes(fold_visible(document.text)[0]) for document in train.documents):
            raise MednerError(f"No word of {path} occurs in the training texts. Write one word on each line.")
        if len(rare) >= _ENOUGH_RARE_MENTIONS and (share := len(rare & words) / len(rare)) > _MOST_RARE_MENTIONS:
            raise MednerError(
                f"{path} holds {share:.0%} of the mentions that only one training text has, so it seems to be made "
                "from these labels. The model would learn to copy it, and miss new mentions. Leave it out of --words: "
                "the training mentions are matched anyway."
            )
        every |= words
    return tuple(sorted(every))
