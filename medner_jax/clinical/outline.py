"""Turns a text into an outline: a string with one symbol for each finding, cue, punctuation mark or other character.

The rules are regular expressions over the outline, so they contain no cue words. `symbols.py` names the symbols, and
`data/status.toml` lists the words.
"""

import bisect
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from medner_jax.clinical.durations import find_times
from medner_jax.clinical.knowledge import Rules, Words
from medner_jax.clinical.symbols import (
    ASKS,
    ASKS_HOW_MUCH,
    CLAUSE_ENDS,
    COMMA,
    DAYS_AGO,
    DENIALS,
    DURATION,
    FINDING,
    FULL_STOP,
    HEDGES,
    JOINS,
    OTHER_TEXT,
    QUESTION_MARK,
    RECENT_DURATION,
    SYMBOL_OF_KEY,
    YEARS_AGO,
)
from medner_jax.records import Entity
from medner_jax.text import fold_lines

# Spaces and line breaks are kept for `_convert_breaks`, so no rule sees them.
_PUNCTUATION = (
    dict.fromkeys("，,", COMMA)
    | dict.fromkeys("。！!；;…", FULL_STOP)
    | dict.fromkeys("？?", QUESTION_MARK)
    | {" ": " ", "\n": "\n"}
)

# Findings, times and opaque entities are replaced with placeholders before the search for cues, so that no cue is
# found inside them. The placeholders are control characters, which the normalised text never contains.
_PLACEHOLDERS = {
    FINDING: "\2",
    DURATION: "\3",
    RECENT_DURATION: "\4",
    YEARS_AGO: "\5",
    DAYS_AGO: "\6",
    OTHER_TEXT: "\7",
}
_PADDING = "\1"  # Follows a placeholder, so that the text keeps its length. It has no symbol.
_LONGEST_PLACEHOLDER = 12  # Up to this length, a padded placeholder matches as one word. More padding matches singly.

_LONGEST_GAP = 9  # A longer row of OTHER_TEXT is cut to this length, because no rule counts further.
_GAPS = [OTHER_TEXT * count for count in range(_LONGEST_GAP + 1)]

# Invisible characters, which folding turns into \0, and spaces that are not between two Chinese characters.
_IGNORED_CHARACTERS = re.compile(r"\0+|(?<![㐀-鿿]) +|(?<! ) ++(?![㐀-鿿])")
# A period that is not the decimal point of a number such as 38.5.
_SENTENCE_PERIOD = re.compile(r"(?<!\d)\.|\.(?!\d)")

# A space or line break directly after one of these is not punctuation: 无 [发热] (no fever) is one clause.
_IGNORES_NEXT_BREAK = frozenset(DENIALS + JOINS + HEDGES + ASKS + CLAUSE_ENDS)
_DENIAL_SYMBOLS = frozenset(DENIALS)
_FIELD_NAME_ENDS = ":：" + _PADDING + _PLACEHOLDERS[FINDING]  # In a form, a colon or a finding comes before the value.

Mood = Literal["plain", "affirmed", "denied", "hedged", "asked", "supposed", "general"]
"""How the text presents a finding. "plain" means that no cue applies to it, and "supposed" means hypothetical."""


@dataclass(slots=True)
class Finding:
    """What the rules have decided about a mention so far. Mentions that overlap share one Finding."""

    entities: list[Entity]
    start: int
    end: int
    place: int = 0
    """Its index in the outline's symbols."""
    mood: Mood = "plain"
    cue: str | None = None
    asked_in_the_negative: bool = False
    """The question contains a denial: 没有[发烧]吧 (no fever, right?)."""
    is_presumed: bool = False
    """A doctor's question presupposes it: [咳嗽]多久了 (how long have you had the cough?)."""
    is_explicitly_general: bool = False
    """It is general because of a cue, and not only because a doctor said it."""
    person: str = ""
    """The person that its sentence names, if any, in the form that `persons.py` describes."""
    is_family_history: bool = False
    subject: str | None = None
    historical: bool = False
    duration: str | None = None
    concept: str | None = None


def cue_words(rules: Rules) -> Words:
    """Builds the matcher that finds cue words, punctuation and placeholders, and gives the symbol of each."""
    cues = {word: SYMBOL_OF_KEY[kind] for word, kind in rules.kinds["cues"].items()}
    placeholders = {
        mark + _PADDING * n: symbol for symbol, mark in _PLACEHOLDERS.items() for n in range(_LONGEST_PLACEHOLDER)
    }
    return Words(cues | _PUNCTUATION | placeholders | {_PADDING: ""})


class Outline:
    """One turn as `symbols`, with its `findings` and its normalised text, `visible`."""

    def __init__(self, text: str, findings: Sequence[Entity], opaque: Sequence[Entity], words: Words, at: int) -> None:
        """`at` is the offset of `text` in the entities' document.

        Words inside the `opaque` entities, such as the names of drugs, are not read as cues.
        """
        self._text = text
        self.visible, self._offsets = _normalise(text)
        self.findings: list[Finding] = []
        reach = -1
        for entity, (start, end) in zip(findings, self._locate(findings, at), strict=True):
            if start < reach:
                self.findings[-1].entities.append(entity)
                reach = self.findings[-1].end = max(reach, end)
            else:
                reach = end if end > start else start + 1
                self.findings.append(Finding([entity], start, reach))
        hidden = [(finding.start, finding.end, FINDING) for finding in self.findings]
        hidden += [(start, end, OTHER_TEXT) for start, end in self._locate(opaque, at)] if opaque else ()
        hidden += find_times(self.visible)
        masked, self._hidden_ends = _mask(self.visible, hidden)
        self._words = words.find(masked + "。")
        self._pieces = _make_pieces(self._words, words.kinds, masked)
        self._piece_ends: list[int] = []
        self.symbols = "".join(self._pieces)
        self._places, place = [], -1
        for finding in self.findings:
            place = finding.place = self.symbols.index(FINDING, place + 1)
            self._places.append(place)

    def span(self, place: int) -> tuple[int, int]:
        """Returns a symbol's start and end in `visible`. Each OTHER_TEXT symbol in a row gives the whole row's."""
        self._piece_ends = self._piece_ends or list(itertools.accumulate(map(len, self._pieces)))
        index = bisect.bisect(self._piece_ends, place)
        _, start, end = self._words[index]
        is_word = place == self._piece_ends[index] - 1 and (
            self.symbols[place] != OTHER_TEXT or start in self._hidden_ends
        )
        if is_word:
            return start, self._hidden_ends.get(start, end)
        return self._words[index - 1][2] if index else 0, start

    def within(self, first: int, after: int) -> list[Finding]:
        """Returns the findings in `symbols[first:after]`."""
        return self.findings[bisect.bisect_left(self._places, first) : bisect.bisect_left(self._places, after)]

    def read_several_as_how_many(self) -> None:
        """For a doctor's turn. 几天 means "several days" from a patient, but "how many days?" from a doctor."""
        if "几" in self.visible:
            self.symbols = "".join(
                ASKS_HOW_MUCH if symbol == DURATION and self.visible[self.span(place)[0]] == "几" else symbol
                for place, symbol in enumerate(self.symbols)
            )

    def word(self, place: int) -> str:
        """Returns the original text of a symbol."""
        return self.written(*self.span(place))

    def written(self, start: int, end: int) -> str:
        """Returns the original text of `visible[start:end]`."""
        return self._text[slice(*self.offsets_of(start, end))]

    def offsets_of(self, start: int, end: int) -> tuple[int, int]:
        """Converts offsets in `visible` to offsets in the original text."""
        start, end = max(start, 0), min(end, len(self.visible))
        if self._offsets is None or start >= end:
            return start, end
        return self._offsets[start], self._offsets[end - 1] + 1

    def _locate(self, entities: Sequence[Entity], at: int) -> list[tuple[int, int]]:
        """Returns each entity's start and end in `visible`."""
        spans, offsets = [(entity.start - at, entity.end - at) for entity in entities], self._offsets
        if offsets is None:
            return spans
        return [(bisect.bisect_left(offsets, start), bisect.bisect_left(offsets, end)) for start, end in spans]


def set_mood(findings: Iterable[Finding], mood: Mood, cue: str | None) -> None:
    for finding in findings:
        finding.asked_in_the_negative |= mood == "asked" and finding.mood == "denied"
        finding.mood, finding.cue = mood, cue


def mark_scope(outline: Outline, scope: re.Match[str], mood: Mood) -> None:
    """Sets the mood of the findings in a match whose first symbol is the cue."""
    set_mood(outline.within(*scope.span()), mood, outline.word(scope.start()))


def _make_pieces(words: Sequence[tuple[int, int, int]], kinds: Sequence[str], masked: str) -> list[str]:
    """Returns a piece for each matched word: OTHER_TEXT for each unmatched character before it, then its symbol."""
    pieces, reached = [], 0
    for index, start, end in words:
        gap = start - reached
        pieces.append(_GAPS[gap if gap < _LONGEST_GAP else _LONGEST_GAP] + kinds[index])
        reached = end
    if " " in masked or "\n" in masked:
        _convert_breaks(pieces, words, masked)
    return pieces


def _convert_breaks(pieces: list[str], words: Sequence[tuple[int, int, int]], masked: str) -> None:
    """Turns a space into a comma and a line break into a full stop, or drops it after `_IGNORES_NEXT_BREAK`."""
    last, last_start = "", 0
    for index, (piece, (_, start, _)) in enumerate(zip(pieces, words, strict=True)):
        if piece.endswith((" ", "\n")):
            gap = piece[:-1]
            # In 过敏史：无 (allergies: none) the denial is the value of a field, so the break after it does count.
            is_value = last in _DENIAL_SYMBOLS and last_start > 0 and masked[last_start - 1] in _FIELD_NAME_ENDS
            is_ignored = not gap and (not last or (last in _IGNORES_NEXT_BREAK and not is_value))
            piece = pieces[index] = "" if is_ignored else gap + (COMMA if piece[-1] == " " else FULL_STOP)
        if piece:
            last, last_start = piece[-1], start


def _normalise(text: str) -> tuple[str, list[int] | None]:
    """Folds the text, and removes invisible characters and the spaces that cannot be punctuation.

    Also returns the original offset of each remaining character, or None if the offsets are unchanged.
    """
    folded = fold_lines(text)
    if "." in folded:
        folded = _SENTENCE_PERIOD.sub("。", folded)
    if "\0" not in folded and " " not in folded:
        return folded, None
    marked = _IGNORED_CHARACTERS.sub(lambda ignored: "\0" * len(ignored[0]), folded)
    return marked.replace("\0", ""), [offset for offset, character in enumerate(marked) if character != "\0"]


def _mask(visible: str, hidden: Sequence[tuple[int, int, str]]) -> tuple[str, dict[int, int]]:
    """Replaces each hidden span with a placeholder. If two spans overlap, only the one listed first is replaced.

    Also returns the end of each replaced span, by its start.
    """
    taken, kept = bytearray(len(visible) + len(hidden)), []
    for start, end, symbol in hidden:
        if start < end and taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            kept.append((start, end, symbol))
    parts: list[str] = []
    ends, reached = {}, 0
    for start, end, symbol in sorted(kept):
        parts += (visible[reached:start], _PLACEHOLDERS[symbol].ljust(end - start, _PADDING))
        reached = ends[start] = end
    return "".join(parts) + visible[reached:], ends
