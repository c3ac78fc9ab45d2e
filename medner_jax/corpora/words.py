"""Reading the domain word lists (`--words`) that a model with term features uses as a gazetteer."""

from collections import Counter
from collections.abc import Sequence

import ahocorasick_rs

from medner_jax.corpora.corpus import Split
from medner_jax.errors import MednerError
from medner_jax.progress import format_count, say
from medner_jax.terms.lexicon import lookup_key
from medner_jax.terms.word_lists import read_columns
from medner_jax.text import fold_visible

# An independent list misses many of the mentions that occur in only one text. A list made from the labels has them.
_MOST_RARE_MENTIONS = 0.8
_ENOUGH_RARE_MENTIONS = 50


def read_words(paths: Sequence[str], train: Split) -> tuple[str, ...]:
    """Return the words of these lists, folded and sorted. Raise if they seem to be made from the training labels.

    If a file has several columns, use the one with the most words that occur in the training texts.
    """
    texts, words = [fold_visible(document.text)[0] for document in train.documents], set[str]()
    for path in paths:
        columns = ((_count_occurring(column, texts), column) for column in read_columns(path))
        occurring, column = max(columns, key=lambda pair: pair[0], default=(0, set()))
        if not occurring:
            raise MednerError(f"No word of {path} occurs in the training texts. Write one word on each line.")
        say(f"{path}: {format_count(len(column), 'word')}, of which the training texts hold {occurring:,}.")
        words |= column
    having = Counter(term for d in train.documents for term in {lookup_key(entity.text) for entity in d.entities})
    rare = {term for term, count in having.items() if count == 1}
    if len(rare) >= _ENOUGH_RARE_MENTIONS and (share := len(rare & words) / len(rare)) > _MOST_RARE_MENTIONS:
        raise MednerError(
            f"--words holds {share:.0%} of the mentions that only one training text has, so it seems to be made "
            "from these labels. The model would learn to copy it, and miss new mentions. Leave out any such list: "
            "the training mentions are matched anyway."
        )
    return tuple(sorted(words))


def _count_occurring(words: set[str], texts: Sequence[str]) -> int:
    finder = ahocorasick_rs.AhoCorasick(list(words))
    return len({index for text in texts for index, _, _ in finder.find_matches_as_indexes(text, overlapping=True)})
