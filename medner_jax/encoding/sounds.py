"""Homophones: the characters that are easily confused when typing with a pinyin keyboard."""

import functools
import re

# Many accents merge z and zh, n and l, or -n and -ng, so keyboards offer to treat them as equal (fuzzy pinyin).
_BLURRED = re.compile("(?<=^[zcs])h|(?<=n)g$")
# Characters whose reading in medical words is not pypinyin's first one. Changing this table changes the input features
# of models that are already trained.
_IN_MEDICINE = {"椎": "zhui", "粘": "nian", "膀": "pang", "长": "chang", "参": "shen", "调": "tiao", "咯": "ka"}
_IN_MEDICINE |= {"芎": "xiong", "炔": "que", "蛤": "ge", "泊": "bo", "弹": "tan", "卒": "cu", "膻": "dan", "俞": "shu"}


@functools.cache
def syllables() -> dict[str, str]:
    """Return each character's usual reading, without its tone. Context is ignored: it misleads in misspelt words."""
    from pypinyin.constants import PINYIN_DICT  # Slow to import.
    from pypinyin.contrib.tone_convert import to_normal

    plain = functools.cache(to_normal)
    return {chr(code): plain(readings.partition(",")[0]) for code, readings in PINYIN_DICT.items()} | _IN_MEDICINE


def by_sound(folded: str) -> str:
    """Replace each character with a fixed homophone, so that texts which sound alike become equal strings."""
    return folded.translate(_representatives())


@functools.cache
def _representatives() -> dict[int, str]:
    blurred = {plain: re.sub("^n(?=.)", "l", _BLURRED.sub("", plain)) for plain in set(syllables().values())}
    first: dict[str, str] = {}
    return {ord(character): first.setdefault(blurred[plain], character) for character, plain in syllables().items()}
