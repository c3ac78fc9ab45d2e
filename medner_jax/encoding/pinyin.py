"""Pinyin readings, encoded with ChineseBERT's alphabet of 32 symbol ids."""

import functools
import string
from typing import Any

import numpy as np
from jaxtyping import Int

PINYIN_LENGTH = 8
PINYIN_SYMBOLS = 32

_SYMBOL_IDS = {symbol: index for index, symbol in enumerate("12345" + string.ascii_lowercase, start=1)}
# The checkpoint was trained with tone 5 on these neutral syllables, and with no tone on any other.
_NEUTRAL_WITH_TONE = frozenset(
    """a ba bei bian bo chen da dang de e gu guo hng huai huang huo jia jiang jie jiu ke la le lei li lie lo
    lou luo ma me men mie na nang ne o ou qu shang shi shui si suo ti tiao tou wa xu ya yo zan zha zhe zi
    zuo""".split()  # noqa: SIM905
)


def readings(text: str) -> list[str]:
    """Return each character's reading in context, such as "zhong4", or "" if it has none."""
    import pypinyin  # Slow to import, and only ChineseBERT needs it.

    found = pypinyin.pinyin(text, style=pypinyin.Style.TONE3, errors=_no_readings)
    return [candidates[0] for candidates in found]


def _no_readings(unread: str) -> Any:
    """Return one empty reading per character.

    By default pypinyin returns one for a whole run, which shifts the rest.
    """
    return [""] * len(unread)


def pinyin_ids(text: str) -> Int[np.ndarray, "characters 8"]:
    """Return each character's pinyin ids. Pass a whole text, because the reading of 重 or 便 depends on context."""
    spelt = b"".join(map(_spell, readings(text)))
    return np.frombuffer(spelt, np.uint8).reshape(len(text), PINYIN_LENGTH)


@functools.cache
def _spell(reading: str) -> bytes:
    if reading in _NEUTRAL_WITH_TONE:
        reading += "5"
    if len(reading) > PINYIN_LENGTH or not set(reading) <= _SYMBOL_IDS.keys():
        reading = ""
    return bytes(_SYMBOL_IDS[symbol] for symbol in reading).ljust(PINYIN_LENGTH, b"\0")
