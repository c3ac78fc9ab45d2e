"""A text as a string of symbols, one for each finding, cue, mark or other character.

The rules are regular expressions over these symbols, so the words themselves stay in `data/status.toml`.
"""

import bisect
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from medner_jax.clinical.durations import find_times
from medner_jax.clinical.knowledge import Rules, Words
from medner_jax.records import Entity
from medner_jax.text import fold_lines

# Besides these: F finding, d duration, r recent duration (近半年), g long ago, b days ago, and . any other character.
SYMBOLS = {
    "denies_formally": "N", "denies": "n", "denies_next": "v", "denies_further": "u",
    "rhetorical": "R", "not_a_cue": "x", "resolves": "Z",
    "persists": "P", "affirms": "A", "or_still": "S",
    "recurs": "O", "begins": "o", "has": "y", "is": "i", "all": "l", "diagnoses": "G",
    "hedges": "H", "asks": "Q", "asks_after": "q", "asks_how": "W", "asks_how_much": "U", "conditions": "C",
    "advises": "D", "generalises": "L", "counsels": "M", "names": "V",
    "causes": "K", "turns": "T", "acts": "a", "joins": "j", "fillers": "f", "list_ends": "e",
    "past": "p", "past_after": "h", "now": "w",
    "patient": "1", "self": "2", "child": "3", "family": "4", "others": "5", "same_person": "6",
    "family_history": "Y", "inherited": "I", "informs": "E", "nobody": "x",
}  # fmt: skip
_MARKS = (
    dict.fromkeys("，,", ",") | dict.fromkeys("。！!；;…", ";") | dict.fromkeys("？?", "?") | {" ": " ", "\n": "\n"}
)
# Control characters, which visible text lacks, stand in for what has been recognised before the cues are.
_STAND_INS = {"F": "\2", "d": "\3", "r": "\4", "g": "\5", "b": "\6", ".": "\7"}
_FILLER = "\1"  # Follows a stand-in, so that the text keeps its length. It has no symbol.
_LONGEST_STAND_IN = 12  # Up to this length, a stand-in is matched as one word. Further fillers match one by one.
_MOST_DOTS = 9  # No rule reaches further.
_DOTS = ["." * count for count in range(_MOST_DOTS + 1)]
_IDLE_SPACE = re.compile(r"\0+|(?<![㐀-鿿]) +|(?<! ) ++(?![㐀-鿿])")
_FULL_STOP = re.compile(r"(?<!\d)\.|\.(?!\d)")
_REACHING_ON = frozenset("Nnvj,HQ;?")

Mood = Literal["plain", "affirmed", "denied", "hedged", "asked", "supposed", "general"]


@dataclass(slots=True)
class Finding:
    """What the rules have made of a mention so far. Mentions that overlap share one."""

    entities: list[Entity]
    start: int
    end: int
    place: int = 0
    """Among the symbols."""
    mood: Mood = "plain"
    cue: str | None = None
    asked_in_the_negative: bool = False
    is_presumed: bool = False
    """A doctor's question takes it for granted."""
    is_explicitly_general: bool = False
    person: str = ""
    """The symbol of whoever the sentence has named, if anyone."""
    is_family_history: bool = False
    subject: str | None = None
    historical: bool = False
    duration: str | None = None
    concept: str | None = None


def cue_words(rules: Rules) -> Words:
    cues = {word: SYMBOLS[kind] for word, kind in rules.kinds["cues"].items()}
    stand_ins = {mark + _FILLER * n: symbol for symbol, mark in _STAND_INS.items() for n in range(_LONGEST_STAND_IN)}
    return Words(cues | _MARKS | stand_ins | {_FILLER: ""})


class Outline:
    def __init__(self, text: str, findings: Sequence[Entity], opaque: Sequence[Entity], words: Words, at: int) -> None:
        """`text` begins at `at` in the entities' document. `opaque` entities, such as drugs, hide their words."""
        self._text = text
        self.visible, self._offsets = _visible(text)
        self.findings: list[Finding] = []
        reach = -1
        for entity, (start, end) in zip(findings, self._visible_spans(findings, at), strict=True):
            if start < reach:
                self.findings[-1].entities.append(entity)
                reach = self.findings[-1].end = max(reach, end)
            else:
                reach = end if end > start else start + 1
                self.findings.append(Finding([entity], start, reach))
        hidden = [(finding.start, finding.end, "F") for finding in self.findings]
        hidden += [(start, end, ".") for start, end in self._visible_spans(opaque, at)] if opaque else ()
        hidden += find_times(self.visible)
        masked, self._hidden_ends = _masked(self.visible, hidden)
        self._words = words.find(masked + "。")
        self._pieces = _pieces(self._words, words.kinds, masked)
        self._piece_ends: list[int] = []
        self.symbols = "".join(self._pieces)
        self._places, place = [], -1
        for finding in self.findings:
            place = finding.place = self.symbols.index("F", place + 1)
            self._places.append(place)

    def span(self, place: int) -> tuple[int, int]:
        """Where a symbol lies in `visible`. Each dot of a stretch without cues stands for all of it."""
        self._piece_ends = self._piece_ends or list(itertools.accumulate(map(len, self._pieces)))
        index = bisect.bisect(self._piece_ends, place)
        _, start, end = self._words[index]
        is_word = place == self._piece_ends[index] - 1 and (self.symbols[place] != "." or start in self._hidden_ends)
        if is_word:
            return start, self._hidden_ends.get(start, end)
        return self._words[index - 1][2] if index else 0, start

    def within(self, first: int, after: int) -> list[Finding]:
        """The findings among these symbols."""
        return self.findings[bisect.bisect_left(self._places, first) : bisect.bisect_left(self._places, after)]

    def as_questions(self) -> None:
        """From a doctor, 几天 asks how many days. From a patient it is several."""
        if "几" in self.visible:
            self.symbols = "".join(
                "U" if symbol == "d" and self.visible[self.span(place)[0]] == "几" else symbol
                for place, symbol in enumerate(self.symbols)
            )

    def word(self, place: int) -> str:
        """A symbol's characters, as they were written."""
        return self.written(*self.span(place))

    def written(self, start: int, end: int) -> str:
        return self._text[slice(*self.offsets_of(start, end))]

    def offsets_of(self, start: int, end: int) -> tuple[int, int]:
        """From the visible text's offsets to the text's own."""
        start, end = max(start, 0), min(end, len(self.visible))
        if self._offsets is None or start >= end:
            return start, end
        return self._offsets[start], self._offsets[end - 1] + 1

    def _visible_spans(self, entities: Sequence[Entity], at: int) -> list[tuple[int, int]]:
        spans, offsets = [(entity.start - at, entity.end - at) for entity in entities], self._offsets
        if offsets is None:
            return spans
        return [(bisect.bisect_left(offsets, start), bisect.bisect_left(offsets, end)) for start, end in spans]


def _pieces(words: Sequence[tuple[int, int, int]], kinds: Sequence[str], masked: str) -> list[str]:
    """For each word that was found, a dot for each other character before it, and then its own symbol."""
    pieces, reached = [], 0
    for index, start, end in words:
        gap = start - reached
        pieces.append(_DOTS[gap if gap < _MOST_DOTS else _MOST_DOTS] + kinds[index])
        reached = end
    if " " in masked or "\n" in masked:
        _read_breaks(pieces, words, masked)
    return pieces


def _read_breaks(pieces: list[str], words: Sequence[tuple[int, int, int]], masked: str) -> None:
    """A space is a comma and a line break is a full stop, unless what comes before it reaches on."""
    last, last_start = "", 0
    for index, (piece, (_, start, _)) in enumerate(zip(pieces, words, strict=True)):
        if piece.endswith((" ", "\n")):
            dots = piece[:-1]
            # 过敏史：无 is complete, whereas a bare 无 reaches on over the break.
            is_value = last in ("N", "n", "v") and last_start > 0 and masked[last_start - 1] in ":：\1\2"
            reaches_on = not dots and (not last or (last in _REACHING_ON and not is_value))
            piece = pieces[index] = "" if reaches_on else dots + ("," if piece[-1] == " " else ";")
        if piece:
            last, last_start = piece[-1], start


def _visible(text: str) -> tuple[str, list[int] | None]:
    """Folded, without invisible characters, and with only the spaces that can be punctuation. And their offsets."""
    folded = fold_lines(text)
    if "." in folded:
        folded = _FULL_STOP.sub("。", folded)
    if "\0" not in folded and " " not in folded:
        return folded, None
    marked = _IDLE_SPACE.sub(lambda idle: "\0" * len(idle[0]), folded)
    return marked.replace("\0", ""), [offset for offset, character in enumerate(marked) if character != "\0"]


def _masked(visible: str, hidden: Sequence[tuple[int, int, str]]) -> tuple[str, dict[int, int]]:
    """The text with a stand-in over each stretch, and where each ends. Of two that overlap, the first listed stays."""
    taken, kept = bytearray(len(visible) + len(hidden)), []
    for start, end, symbol in hidden:
        if start < end and taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            kept.append((start, end, symbol))
    parts: list[str] = []
    ends, reached = {}, 0
    for start, end, symbol in sorted(kept):
        parts += (visible[reached:start], _STAND_INS[symbol].ljust(end - start, _FILLER))
        reached = ends[start] = end
    return "".join(parts) + visible[reached:], ends
