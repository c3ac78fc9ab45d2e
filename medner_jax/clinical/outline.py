"""A text as a string of symbols, one for each finding, cue, mark or other character.

The rules are regular expressions over these symbols, so the words themselves stay in `data/status.toml`.
"""

import bisect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from medner_jax.clinical.durations import PHRASE, is_duration
from medner_jax.clinical.knowledge import Rules, Words
from medner_jax.documents import Entity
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
    return Words(cues | _MARKS | {stand_in: symbol for symbol, stand_in in _STAND_INS.items()})


class Outline:
    symbols: str
    spans: list[tuple[int, int]]
    """Where each symbol lies in `visible`."""

    def __init__(self, text: str, findings: Sequence[Entity], opaque: Sequence[Entity], words: Words, at: int) -> None:
        """`text` begins at `at` in the entities' document. `opaque` entities, such as drugs, hide their words."""
        self._text = text
        self.visible, self._offsets = _visible(text)
        self.findings: list[Finding] = []
        for entity in findings:
            start, end = self._within(entity, at)
            if self.findings and start < self.findings[-1].end:
                self.findings[-1].entities.append(entity)
                self.findings[-1].end = max(self.findings[-1].end, end)
            else:
                self.findings.append(Finding([entity], start, max(end, start + 1)))
        hidden = [(finding.start, finding.end, "F") for finding in self.findings]
        hidden += [(*self._within(entity, at), ".") for entity in opaque]
        hidden += _times(self.visible)
        self._read(*_masked(self.visible, hidden), words)
        self._places = [finding.place for finding in self.findings]

    def within(self, first: int, after: int) -> list[Finding]:
        """The findings among these symbols."""
        return self.findings[bisect.bisect_left(self._places, first) : bisect.bisect_left(self._places, after)]

    def as_questions(self) -> None:
        """From a doctor, 几天 asks how many days. From a patient it is several."""
        if "几" in self.visible:
            pairs = zip(self.symbols, self.spans, strict=True)
            self.symbols = "".join("U" if s == "d" and self.visible[start] == "几" else s for s, (start, _) in pairs)

    def word(self, place: int) -> str:
        """A symbol's characters, as they were written."""
        return self.written(*self.spans[place])

    def written(self, start: int, end: int) -> str:
        return self._text[slice(*self.offsets_of(max(start, 0), min(end, len(self.visible))))]

    def offsets_of(self, start: int, end: int) -> tuple[int, int]:
        """From the visible text's offsets to the text's own."""
        if self._offsets is None or start >= end:
            return start, end
        return self._offsets[start], self._offsets[end - 1] + 1

    def _within(self, entity: Entity, at: int) -> tuple[int, int]:
        start, end = entity.start - at, entity.end - at
        if self._offsets is None:
            return start, end
        return bisect.bisect_left(self._offsets, start), bisect.bisect_left(self._offsets, end)

    def _read(self, masked: str, ends: dict[int, int], words: Words) -> None:
        symbols: list[str] = []
        spans: list[tuple[int, int]] = []
        kinds, findings, reached = words.kinds, iter(self.findings), 0
        for index, start, end in words.find(masked + "。"):
            symbol = kinds[index]
            if start > reached:
                gap = min(start - reached, 9)  # No rule reaches further.
                symbols += "." * gap
                spans += [(reached, start)] * gap
            if start in ends:
                end = ends[start]
                if symbol == "F":
                    next(findings).place = len(symbols)
            reached = end
            if symbol in " \n":
                # 过敏史：无 is complete, whereas a bare 无 reaches on over the break.
                is_value = len(spans) > 1 and symbols[-1] in "Nnv" and masked[spans[-1][0] - 1] in ":：\1\2"
                if not symbols or (symbols[-1] in _REACHING_ON and not is_value):
                    continue
                symbol = "," if symbol == " " else ";"
            symbols.append(symbol)
            spans.append((start, end))
        self.symbols, self.spans = "".join(symbols), spans


def _visible(text: str) -> tuple[str, list[int] | None]:
    """Folded, without invisible characters, and with only the spaces that can be punctuation. And their offsets."""
    folded = fold_lines(text)
    if "." in folded:
        folded = _FULL_STOP.sub("。", folded)
    if "\0" not in folded and " " not in folded:
        return folded, None
    marked = _IDLE_SPACE.sub(lambda idle: "\0" * len(idle[0]), folded)
    return marked.replace("\0", ""), [offset for offset, character in enumerate(marked) if character != "\0"]


def _times(visible: str) -> Iterator[tuple[int, int, str]]:
    for phrase in PHRASE.finditer(visible):
        if phrase["ago"]:
            yield *phrase.span(), "g" if "年" in phrase[0] else "b"
        elif is_duration(phrase):
            yield *phrase.span(), "r" if phrase["recent"] else "d"


def _masked(visible: str, hidden: Sequence[tuple[int, int, str]]) -> tuple[str, dict[int, int]]:
    """The text with a stand-in over each stretch, and where each ends. Of two that overlap, the first listed stays."""
    characters, taken, ends = [*visible, *"。" * len(hidden)], bytearray(len(visible) + len(hidden)), {}
    for start, end, symbol in hidden:
        if start < end and taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            characters[start:end] = _STAND_INS[symbol] + "\1" * (end - start - 1)
            ends[start] = end
    return "".join(characters[: max(len(visible), *ends.values(), 0)]), ends
