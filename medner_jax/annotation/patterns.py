"""Labelling by a user's regular expressions."""

from pathlib import Path
from typing import NamedTuple

import regex

from medner_jax.errors import MednerError
from medner_jax.records import Entity, keep_longest
from medner_jax.terms.dictionaries import Entry, read_entries
from medner_jax.text import fold, fold_lines

_SECONDS = 2.0
_SECONDS_PER_CHARACTER = 2e-5
_CHINESE = regex.compile(r"[^\x00-\x7f\uff00-\uffef\s]+")


class _Rule(NamedTuple):
    place: str
    pattern: regex.Pattern
    label: str
    concept: str | None


class Patterns:
    """Regular expressions that label entities. They are matched against the normalised text (see `fold_lines`).

    If a pattern has a group named `entity`, only that group is labelled, and the rest of the match is context.
    """

    def __init__(self, path: str | Path) -> None:
        self._rules = [_compile_rule(entry, path) for entry in read_entries(path, patterns=True)]
        if not self._rules:
            raise MednerError(f"{path} holds no rules. Write a regular expression, a tab and its type on each line.")
        self.unused = dict.fromkeys(rule.place for rule in self._rules)
        """The file and line of each rule that has not matched yet."""
        self.labels = tuple(sorted({rule.label for rule in self._rules}))

    def __call__(self, text: str) -> list[Entity]:
        """Return the matches as entities. On overlap the longer match wins; for equal spans, the earlier rule."""
        folded, found = fold_lines(text), []
        for place, pattern, label, concept in self._rules:
            group = pattern.groupindex.get("entity", 0)
            try:
                matches = pattern.finditer(folded, timeout=_SECONDS + _SECONDS_PER_CHARACTER * len(text))
                spans = [match.span(group) for match in matches]
            except TimeoutError:
                raise MednerError(
                    f"{place}: This pattern takes too long on a text of {len(text):,} characters. Bound its repeats, "
                    "as in .{0,10}, and do not nest them."
                ) from None
            if spans:
                self.unused.pop(place, None)
            found += [Entity(a, b, label, text[a:b], None, "rule", concept) for a, b in spans if text[a:b].strip()]
        return keep_longest(found)


def _compile_rule(entry: Entry, path: str | Path) -> _Rule:
    place, (label, concept) = f"{path}, {entry.place}", entry.term
    if label is None:
        raise MednerError(f"{place}: A rule needs a type. Terms are forbidden in the dictionary.")
    # Normalise the pattern like the text, except for ASCII, where lower-casing would turn \D into \d. Full-width
    # letters and digits have no special meaning in a pattern, so they are normalised.
    source = _CHINESE.sub(lambda match: fold(match[0]), entry.words)
    source = regex.sub("[０-９Ａ-Ｚａ-ｚ\u3000]", lambda match: fold(match[0]), source)
    try:
        return _Rule(place, regex.compile(source, regex.IGNORECASE), label, concept)
    except regex.error as error:
        raise MednerError(f"{place}: This is not a regular expression ({error.msg}, at {error.pos}).") from None
