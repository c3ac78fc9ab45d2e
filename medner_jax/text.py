"""Character folding (normalisation for lookup) and sentence punctuation. The user's text itself is never changed."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Sequence
from importlib.metadata import version

import opencc

SENTENCE_ENDS = "。！？!?；;…\n"
CLAUSE_ENDS = "，,、：: "

FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")

_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?", re.ASCII)
_UNSEEN = re.compile("(?<= )[ \0]+|\0+")
_FOLDING_RULES = 1

# Supplementary radicals that look like whole characters, mapped as in Unicode's Equivalent_Unified_Ideograph.
# Text copied from a PDF often contains them, and NFKC maps only the Kangxi radicals.
_RADICALS = dict(
    zip(
        "⺁⺄⺊⺌⺍⺎⺒⺓⺜⺝⺟⺠⺩⺫⺬⺶⺼⻁⻄⻅⻆⻉⻋⻑⻓⻔⻗⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻪⻫⻬⻭⻮⻯⻰⻱⻲⻳",
        "厂乙卜小小兀巳幺日月母民王目示羊肉虎西见角贝车長长门雨青韦页风飞食马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟",
        strict=True,
    )
)
_NFKC_NAMES = (
    "FULLWIDTH LATIN",
    "FULLWIDTH DIGIT",
    "KANGXI RADICAL",
    "CJK COMPATIBILITY IDEOGRAPH",
)
_INVISIBLE_NAMES = ("VARIATION SELECTOR", "COMBINING GRAPHEME JOINER", "HANGUL FILLER")


def folding_version() -> str:
    """Return the version of the folding rules, so that a model can record which one it was trained with."""
    return f"{_FOLDING_RULES}+opencc{version('opencc')}"


@functools.cache
def _simplifier() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


def fold_character(character: str) -> str:
    """Normalise one character to exactly one character.

    Letters become lower case, letters and digits half-width, radicals whole characters, and traditional Chinese
    simplified. Any whitespace becomes a space.
    """
    if character.isspace():
        return " "
    character = _RADICALS.get(character, character)
    if unicodedata.name(character, "").startswith(_NFKC_NAMES):
        character = unicodedata.normalize("NFKC", character)
    if unicodedata.category(character) == "Lo":
        # Convert one character at a time. Given more, opencc converts phrases and may change the length.
        character = _simplifier().convert(character)
    return character.lower()[0]


def is_invisible(character: str) -> bool:
    """Return whether the character is invisible, such as a zero-width mark, a control or a variation selector."""
    if character.isspace():
        return False
    category = unicodedata.category(character)
    return category in ("Cc", "Cf") or unicodedata.name(character, "").startswith(_INVISIBLE_NAMES)


def _fold_in_line(character: str) -> str:
    if character in "\r\n\u2028":
        return "\n"
    # A lone surrogate (half of an emoji) cannot be encoded as UTF-8, so the matcher could not search it.
    return "\0" if is_invisible(character) or unicodedata.category(character) == "Cs" else fold_character(character)


class _Translation(dict[int, str]):
    """A table for `str.translate` that converts each character on first use and caches the result."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self._convert = convert

    def __missing__(self, code: int) -> str:
        self[code] = self._convert(chr(code))
        return self[code]


_FOLDED = _Translation(fold_character)
_FOLDED_LINES = _Translation(_fold_in_line)
_COMPARABLE = _Translation(lambda character: "" if is_invisible(character) else fold(character).strip())


def fold(text: str) -> str:
    """Normalise a text for lookup. The result has the same length, so offsets stay valid."""
    return text.translate(_FOLDED)


def fold_lines(text: str) -> str:
    """Normalise a text like `fold`, except that line breaks become \\n and invisible characters become \\0."""
    return text.translate(_FOLDED_LINES)


def fold_visible(text: str) -> tuple[str, Sequence[int]]:
    """Fold a text, keeping line breaks and removing invisible characters and repeated spaces.

    Return the result, and the original offset of each of its characters.
    """
    folded = fold_lines(text)
    if "\0" not in folded and "  " not in folded:
        return folded, range(len(folded))
    edges = [0, *itertools.chain.from_iterable(gap.span() for gap in _UNSEEN.finditer(folded)), len(folded)]
    return _UNSEEN.sub("", folded), list(itertools.chain.from_iterable(map(range, edges[::2], edges[1::2])))


def comparable(text: str) -> str:
    """Return a key that is equal for texts that differ only in script, case, width, spacing or invisible characters."""
    return text.translate(_COMPARABLE)


def as_text_in_csv(cell: str) -> str:
    """Put an apostrophe before a cell that begins like a formula, so that Excel does not run it."""
    return f"'{cell}" if FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell
