"""The training mentions as a model's input: where each occurs in a text, and how often it is labelled there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import ahocorasick_rs
import numpy as np
from jaxtyping import Float

from medner_jax.documents import Document, Span, independent_units, longest_first
from medner_jax.encoding.tags import tag_count, tags_of
from medner_jax.lexicon import lookup_key
from medner_jax.text import comparable, fold_lines, fold_visible

Counts = Mapping[tuple[str, str | None], int]
"""How often a term has each type and, under None, how often it occurs at all."""

_VIEWS = 2
"""Every match, and the longest matches."""
_LONGEST_TERM = 20  # A longer mention seldom recurs, and is more a quotation than a term.
_DOUBT = 0.5  # Added to the occurrences, so that once in one weighs less than ten times in ten.


def match_width(types: int) -> int:
    return _VIEWS * tag_count(types)


class Terms:
    def __init__(self, counts: Counts, labels: Sequence[str]) -> None:
        self.counts, self._labels = counts, labels
        self._types: dict[str, list[int]] = defaultdict(list)
        for term, label in counts:
            if label is not None:
                self._types[term].append(labels.index(label))
        self.strings = sorted(self._types)
        self._automaton = ahocorasick_rs.AhoCorasick(self.strings)
        self.width = match_width(len(labels))

    @staticmethod
    def of(documents: Sequence[Document], labels: Sequence[str]) -> "Terms":
        return Terms(Terms(_mentions(documents), labels).counted(documents), labels)

    def counted(self, documents: Sequence[Document]) -> Counts:
        counts = _mentions(documents)
        for document in documents:
            found = self._automaton.find_matches_as_strings(fold_visible(document.text)[0], overlapping=True)
            counts.update((term, None) for term in found)
        return counts

    def shares(self, documents: Sequence[Document]) -> list[Counts]:
        """For each training text, what it adds to the counts, together with its dialogue and any copies of that."""
        copies: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for unit in independent_units(documents):
            copies[tuple(comparable(documents[index].text) for index in unit)] += unit
        shares: dict[int, Counts] = {}
        for indices in copies.values():
            shares |= dict.fromkeys(indices, self.counted([documents[index] for index in indices]))
        return [shares[index] for index in range(len(documents))]

    def matches(self, characters: str, without: Counts | None = None) -> Float[np.ndarray, "characters width"]:
        """For each view, the weight of each BIOES tag.

        A training text must leave out its own share: otherwise all its mentions match, and the model learns to copy.
        """
        weights = self._weights(characters, without or {})
        longest = {span[:2] for span in longest_first(weights)}
        types = len(self._labels)
        found = np.zeros((len(characters), _VIEWS, tag_count(types)), np.float32)
        for start, end, label, weight in sorted(weights, key=lambda match: match.score):  # The heaviest is kept.
            views = slice(_VIEWS if (start, end) in longest else 1)
            found[np.arange(start, end), views, tags_of([Span(0, end - start, label)], end - start, types)] = weight
        return found.reshape(len(characters), self.width)

    def _weights(self, characters: str, without: Counts) -> list[Span]:
        def count(term: str, label: str | None) -> int:
            return self.counts.get((term, label), 0) - without.get((term, label), 0)

        found = self._automaton.find_matches_as_indexes(fold_lines(characters), overlapping=True)
        return [
            Span(start, end, label, labelled / (count(term, None) + _DOUBT))
            for term, start, end in ((self.strings[index], start, end) for index, start, end in found)
            for label in self._types[term]
            if (labelled := count(term, self._labels[label]))
        ]


def _mentions(documents: Iterable[Document]) -> Counter[tuple[str, str | None]]:
    mentions = ((lookup_key(entity.text), entity.label) for document in documents for entity in document.entities)
    return Counter(mention for mention in mentions if 0 < len(mention[0]) <= _LONGEST_TERM)
