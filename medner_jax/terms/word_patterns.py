"""Expanding the word lists in TOML files, where {a,b} stands for either a or b."""

import itertools
import re
from collections.abc import Iterator, Mapping

from medner_jax.errors import MednerError
from medner_jax.text import fold

_MOST_WORDS = 100_000
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


def keys_by_word(table: Mapping[str, str | list[str]]) -> dict[str, str]:
    listed = {key: words.split() if isinstance(words, str) else words for key, words in table.items()}
    pairs = (
        (word, key)
        for key, patterns in listed.items()
        for pattern in patterns
        for word in _expand_alternatives(pattern)
    )
    kinds = {fold(word): key for word, key in itertools.islice(pairs, _MOST_WORDS) if word.strip()}
    if next(pairs, None):
        raise MednerError(f"The status rules spell out to more than {_MOST_WORDS:,} words. Use fewer {{a,b}} groups.")
    return kinds


def _expand_alternatives(pattern: str) -> Iterator[str]:
    parts = _ALTERNATIVES.split(pattern)
    choices = [re.split("[,，]", part) if index % 2 else [part] for index, part in enumerate(parts)]
    return map("".join, itertools.product(*choices))
