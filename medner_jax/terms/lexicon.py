"""A gazetteer of typed terms, matched in a text by bidirectional maximum matching."""

import functools
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import ahocorasick_rs

from medner_jax.records import Entity, merge_by_priority
from medner_jax.text import fold_visible

Match = tuple[int, int, int]
"""A term's index, its start and its end."""

_WORD = re.compile("[a-z]+|[0-9]+")
_FIRST, _LAST, _ONLY = 0xF680, 0xF700, 0xF780  # Added to an ASCII code, these give private-use characters.


class Term(NamedTuple):
    label: str | None
    """None forbids the term."""
    concept: str | None = None


def lookup_key(term: str) -> str:
    """Normalise a term. Terms with the same key match the same texts."""
    return fold_visible(term)[0].strip()


class Lexicon:
    """Finds terms in texts. `terms` maps each term's `lookup_key` to its type and concept."""

    def __init__(self, terms: Mapping[str, Term]) -> None:
        self.terms = terms
        self.labels = tuple(sorted({term.label for term in terms.values() if term.label}))
        self._meanings = list(terms.values())
        patterns = list(map(_with_word_edges, terms))
        longest = ahocorasick_rs.MatchKind.LeftmostLongest
        self._forward = ahocorasick_rs.AhoCorasick(patterns, longest, store_patterns=False)
        self._backward = ahocorasick_rs.AhoCorasick([p[::-1] for p in patterns], longest, store_patterns=False)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle only the terms. The automata cannot be pickled, so a worker process builds them again."""
        return Lexicon, (self.terms,)

    @functools.cached_property
    def fingerprint(self) -> int:
        return zlib.crc32(ascii(self.terms).encode())

    def matches(self, text: str) -> list[tuple[int, int, Term]]:
        """Return non-overlapping matches in reading order. Forbidden terms match too, so 痛快 can block 痛."""
        visible, offsets = fold_visible(text)
        visible, length = _with_word_edges(visible), len(visible)
        forward = self._forward.find_matches_as_indexes(visible)
        mirrored = self._backward.find_matches_as_indexes(visible[::-1])
        backward = [(index, length - end, length - start) for index, start, end in reversed(mirrored)]
        chosen = backward if forward == backward else _reconcile_passes(forward, backward)
        return [(offsets[start], offsets[end - 1] + 1, self._meanings[index]) for index, start, end in chosen]

    def merge_matches(
        self, text: str, behind: Sequence[Entity] = (), ahead: Sequence[Entity] = (), *, nested: bool = False
    ) -> list[Entity]:
        """Merge the text's matches with entities. On overlap, `ahead` wins, then the dictionary, then `behind`.

        A forbidden term removes the entities of `behind` that lie inside it. A match that is also in `behind` keeps
        that entity's score. A match inside a longer entity is dropped, because 门静脉高血压 is not 高血压. With
        `nested`, both are kept, and so is an entity that lies inside a match.
        """
        matches = self.matches(text)
        forbidden_until = {place: end for start, end, term in matches if not term.label for place in range(start, end)}
        allowed = [entity for entity in behind if forbidden_until.get(entity.start, 0) < entity.end]
        scores = {(entity.start, entity.end, entity.label): entity.score for entity in behind}
        surviving = () if nested else merge_by_priority(ahead, allowed)[len(ahead) :]
        entity_at = {place: entity for entity in surviving for place in range(entity.start, entity.end)}

        def is_inside_an_entity(start: int, end: int) -> bool:
            around = entity_at.get(start)
            return around is not None and end <= around.end and end - start < around.end - around.start

        own = [
            Entity(start, end, label, text[start:end], scores.get((start, end, label)), "dictionary", concept)
            for start, end, (label, concept) in matches
            if label and not is_inside_an_entity(start, end)
        ]
        return merge_by_priority(ahead, own, allowed, last_nests=nested)


def _with_word_edges(folded: str) -> str:
    """Recode the first and last character of each Latin word and number, so that CT does not match in "doctor"."""
    return _WORD.sub(_recode_edges, folded)


def _recode_edges(match: re.Match[str]) -> str:
    word = match[0]
    if len(word) == 1:
        return chr(_ONLY + ord(word))
    return chr(_FIRST + ord(word[0])) + word[1:-1] + chr(_LAST + ord(word[-1]))


def _reconcile_passes(forward: Sequence[Match], backward: Sequence[Match]) -> Iterator[Match]:
    """Choose between the forward and backward matches where they differ.

    Prefer fewer segments, then fewer single-character segments, then the backward pass. Each group of overlapping
    matches is decided separately, so that a match does not depend on distant text.
    """
    ahead, behind = set(forward), set(backward)
    chosen = ahead & behind
    for stretch in _group_overlapping(ahead ^ behind):
        passes = ([match for match in stretch if match in own] for own in (behind, ahead))
        chosen.update(min(passes, key=_segment_counts))
    return iter(sorted(chosen, key=lambda match: match[1]))


def _group_overlapping(matches: Iterable[Match]) -> list[list[Match]]:
    stretches: list[list[Match]] = []
    reach = 0
    for match in sorted(matches, key=lambda match: match[1]):
        if match[1] >= reach:
            stretches.append([])
        stretches[-1].append(match)
        reach = max(reach, match[2])
    return stretches


def _segment_counts(matches: Sequence[Match]) -> tuple[int, int]:
    """Count all segments and the single-character ones. An unmatched character counts as a segment.

    Both counts have the length of the stretch subtracted, which is the same for both passes.
    """
    lengths = [end - start for _, start, end in matches if end - start > 1]
    return len(lengths) - sum(lengths), -sum(lengths)
