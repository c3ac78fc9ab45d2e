"""Which characters a pinyin keyboard confuses."""

import functools
import re

# Accents that merge z and zh, n and l, or -n and -ng are so common that keyboards offer to ignore them.
_BLURRED = re.compile("(?<=^[zcs])h|(?<=n)g$")
# Where pypinyin's first reading is not the one in medical words. A change here alters what stored models are shown.
_IN_MEDICINE = {"椎": "zhui", "粘": "nian", "膀": "pang", "长": "chang", "参": "shen", "调": "tiao", "咯": "ka"}
_IN_MEDICINE |= {"芎": "xiong", "炔": "que", "蛤": "ge", "泊": "bo", "弹": "tan", "卒": "cu", "膻": "dan", "俞": "shu"}


@functools.cache
def syllables() -> dict[str, str]:
    """Each character's usual reading, without its tone. Context would mislead in a misspelt word."""
    from pypinyin.constants import PINYIN_DICT  # Slow to import.
    from pypinyin.contrib.tone_convert import to_normal

    plain = functools.cache(to_normal)
    return {chr(code): plain(readings.partition(",")[0]) for code, readings in PINYIN_DICT.items()} | _IN_MEDICINE


def by_sound(folded: str) -> str:
    """The same length, and equal for texts that sound alike."""
    return folded.translate(_representatives())


@functools.cache
def _representatives() -> dict[int, str]:
    blurred = {plain: re.sub("^n(?=.)", "l", _BLURRED.sub("", plain)) for plain in set(syllables().values())}
    first: dict[str, str] = {}
    return {ord(character): first.setdefault(blurred[plain], character) for character, plain in syllables().items()}
