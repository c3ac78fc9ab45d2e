"""Gazetteer features: matches of the training mentions and of any word list, by spelling and by sound."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import ahocorasick_rs
import numpy as np
from jaxtyping import Float

from medner_jax.encoding.sounds import by_sound
from medner_jax.encoding.tags import tag_count, tag_of_each
from medner_jax.records import Document, Span, independent_units, keep_longest
from medner_jax.terms.lexicon import lookup_key
from medner_jax.text import comparable, fold_lines, fold_visible

MentionCounts = Mapping[tuple[str, str | int], int]
"""The counts of each term.

`(term, label)` is how often it was annotated with that type, and `(term, i)` is how often it occurs in the texts when
matched by `_WAYS[i]`.
"""

_WAYS: tuple[Callable[[str], str], ...] = (str, by_sound)
# The shortest strings to match by spelling and by sound. Short strings have too many homophones. Mentions may be
# shorter than words, because their weights show which matches are unreliable.
_SHORTEST_MENTIONS, _SHORTEST_WORDS = (1, 2), (1, 3)
_VIEWS = 2 * len(_WAYS)
"""The number of feature groups. Each way of matching has two: all matches, and only the longest matches."""
WORD_WIDTH = _VIEWS * tag_count(1)
_LONGEST_TERM = 20  # A longer mention rarely occurs again, and is more like a quotation than a term.
_DOUBT = 0.5  # Smoothing, added to the occurrences so that a term labelled 1 time in 1 weighs less than 10 times in 10.


def match_width(types: int) -> int:
    return _VIEWS * tag_count(types) + WORD_WIDTH


class _Finder:
    """Finds every occurrence of these strings. Strings that have the same `key` count as equal."""

    def __init__(self, strings: Iterable[str], key: Callable[[str], str], shortest: int) -> None:
        groups = defaultdict(list)
        for string in strings:
            if len(string) >= shortest:
                groups[key(string)].append(string)
        self._key, self._groups = key, list(groups.values())
        self._automaton = ahocorasick_rs.AhoCorasick(list(groups))

    def __call__(self, folded: str) -> list[tuple[str, int, int]]:
        found = self._automaton.find_matches_as_indexes(self._key(folded), overlapping=True)
        return [(string, start, end) for index, start, end in found for string in self._groups[index]]


class Terms:
    def __init__(self, counts: MentionCounts, labels: Sequence[str], words: Sequence[str] = ()) -> None:
        self.counts, self.words, self._labels = counts, words, labels
        self._types: dict[str, list[int]] = defaultdict(list)
        for term, label in counts:
            if isinstance(label, str):
                self._types[term].append(labels.index(label))
        self.mentions = sorted(self._types)
        self._mention_finders = [_Finder(self.mentions, *way) for way in zip(_WAYS, _SHORTEST_MENTIONS, strict=True)]
        self._word_finders = [_Finder(words, *way) for way in zip(_WAYS, _SHORTEST_WORDS, strict=True)]
        self.width = match_width(len(labels))

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle only the constructor's arguments.

        The automata cannot be pickled, so a worker process rebuilds them.
        """
        return Terms, (self.counts, self._labels, self.words)

    @staticmethod
    def of(documents: Sequence[Document], labels: Sequence[str], words: Sequence[str] = ()) -> "Terms":
        return Terms(Terms(_mentions(documents), labels).counted(documents), labels, words)

    def record(self) -> dict[str, Any]:
        """Return the terms as JSON values. Mentions are sorted, so their order does not reveal which shared a text."""
        mentions = {
            term: {
                "types": {self._labels[k]: self.counts[term, self._labels[k]] for k in sorted(self._types[term])},
                "occurrences": [self.counts.get((term, way), 0) for way in range(len(_WAYS))],
            }
            for term in self.mentions
        }
        return {"mentions": mentions, "words": list(self.words)}

    @staticmethod
    def from_record(record: Mapping[str, Any], labels: Sequence[str]) -> "Terms":
        counts = {
            (term, kind): count
            for term, entry in record["mentions"].items()
            for kind, count in (*entry["types"].items(), *enumerate(entry["occurrences"]))
        }
        return Terms(counts, labels, record["words"])

    def counted(self, documents: Sequence[Document]) -> MentionCounts:
        counts = _mentions(documents)
        for document in documents:
            folded = fold_visible(document.text)[0]
            counts.update((term, way) for way, find in enumerate(self._mention_finders) for term, _, _ in find(folded))
        return counts

    def shares(self, documents: Sequence[Document]) -> list[MentionCounts]:
        """Return what each training text adds to the counts, together with its dialogue and any duplicates of it."""
        copies: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for unit in independent_units(documents):
            copies[tuple(comparable(documents[index].text) for index in unit)] += unit
        shares: dict[int, MentionCounts] = {}
        for indices in copies.values():
            shares |= dict.fromkeys(indices, self.counted([documents[index] for index in indices]))
        return [shares[index] for index in range(len(documents))]

    def matches(self, characters: str, without: MentionCounts | None = None) -> Float[np.ndarray, "characters width"]:
        """Return each character's gazetteer features: a weight for each BIOES tag in each feature group.

        The mentions' features come first, and then those of the word list, whose words all have one type. For a
        training text, pass its own counts as `without`. Otherwise all its mentions match, and the model learns just to
        copy the matches.
        """
        folded = fold_lines(characters)
        mentions = [self._weighted_matches(folded, way, without or {}) for way in range(len(_WAYS))]
        words = [[Span(start, end, 0) for _, start, end in find(folded)] for find in self._word_finders]
        return np.hstack([_views(mentions, len(folded), len(self._labels)), _views(words, len(folded), 1)])

    def _weighted_matches(self, folded: str, way: int, without: MentionCounts) -> list[Span]:
        def count(term: str, kind: str | int) -> int:
            return self.counts.get((term, kind), 0) - without.get((term, kind), 0)

        return [
            Span(start, end, label, labelled / (count(term, way) + _DOUBT))
            for term, start, end in self._mention_finders[way](folded)
            for label in self._types[term]
            if (labelled := count(term, self._labels[label]))
        ]


def _mentions(documents: Iterable[Document]) -> Counter[tuple[str, str | int]]:
    mentions = ((lookup_key(entity.text), entity.label) for document in documents for entity in document.entities)
    return Counter(mention for mention in mentions if 0 < len(mention[0]) <= _LONGEST_TERM)


def _views(by_way: Sequence[Sequence[Span]], length: int, types: int) -> Float[np.ndarray, "length views*tags"]:
    """Convert matches to per-character tag weights.

    If several give a character the same tag, the largest weight wins.
    """
    found = np.zeros((length, len(by_way), 2, tag_count(types)), np.float32)
    for way, spans in enumerate(by_way):
        longest = {span[:2] for span in keep_longest(spans)}
        for span in sorted(spans, key=lambda span: span.score):
            for place, tag in enumerate(tag_of_each(span, types), span.start):
                found[place, way, 0, tag] = span.score
                if span[:2] in longest:
                    found[place, way, 1, tag] = span.score
    return found.reshape(length, _VIEWS * tag_count(types))
