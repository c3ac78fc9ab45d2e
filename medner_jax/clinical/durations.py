"""Phrases that say how long (三天, 半个多月, 2周余) or how long ago, and the definite ones in days."""

import functools
import re
from collections.abc import Iterator

_DAYS_IN = {
    "分钟": 1 / 1440,
    "小时": 1 / 24,
    "钟头": 1 / 24,
    "天": 1,
    "日": 1,
    "周": 7,
    "星期": 7,
    "礼拜": 7,
    "月": 30,
    "年": 365,
}
_UNIT = "|".join(_DAYS_IN)
_DIGITS = "一二两俩三四五六七八九十百"
_NUMBER = rf"(?:\d{{1,4}}(?:\.\d{{1,2}})?|[{_DIGITS}]{{1,5}}|半|好几|几十?|数十?|多|[大小]半)"
_LENGTH = rf"{_NUMBER}(?:[-~～—至到、]{_NUMBER})?[多余来几+]?个?[多半整]?(?:{_UNIT})(?:半|[多余]|左右|以上)?"

_PHRASE = re.compile(
    rf"(?=[\d{_DIGITS}半好几数多大小近约将这最不超快])(?<![\d.{_DIGITS}])"
    rf"(?P<recent>最近这?|近|这)?(?:将近|大约|大概|约|不到|不足|超过|快)?(?:{_LENGTH})(?:零?{_LENGTH})?(?P<ago>[以之]?前)?"
)
"""Of folded text. `_is_duration` tells durations from what only looks like one."""

_ANY_UNIT = re.compile(_UNIT)
_LONGEST_BEFORE_UNIT = len("最近这将近1000.25-1000.25多个半")
_MONTH = re.compile(r"(?:\d\d?|[一二三四五六七八九十]+)月")
_FEW_DAYS = re.compile(r"\D?\d?\D?[天日][多余半]?")
_DATE = re.compile(r"(?:19|20)\d\d年|0\d[年月]|.*月\d+日")
_NOT_AFTER = re.compile(
    r"(?:[每第孕隔哪那前后上下头过无没]|没有|怀孕|妊娠|停经|出生|生后|产后|术后|年龄[:：]?|岁零?|[年月]|怀孕已?经?有?了?)$"
)
_NOT_BEFORE = re.compile(
    rf"[岁龄份号初底中旬后内大]|[以之][后内]|到晚|比一|的?(?:宝|婴|孩|小孩|男|女|药|疗程)|\d{{1,2}}[号日]"
    rf"|[^\W\d]{{0,4}}?(?:\d{{1,3}}|[{_DIGITS}几数多])[-~～到至{_DIGITS}\d多来余]{{0,3}}[次回遍片粒顿支袋]"
)
_EVERY_DAY = re.compile(r"每[天日次晚周月年]\w*$")
_STILL = re.compile(r"\w{0,6}?(?:到现在|至今)")
_AGE_OF = re.compile(r"(?:宝宝?|宝贝|孩子?|婴儿|儿子|女儿|娃|患儿|[男女])[,，]?(?:现在|今天|才|刚|刚?满|快|已经|有)?$")
_DEFINITE = re.compile(rf"(\d+(?:\.\d+)?|[{_DIGITS}]+|半)个?(半)?({_UNIT})(半)?")


def find_times(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and symbol of each duration (d, or r if recent) and each time ago (b, or g if years)."""
    reached = 0
    # Every phrase has a unit, and finding that first is far quicker than trying the whole pattern at each character.
    while (unit := _ANY_UNIT.search(text, reached)) and (
        phrase := _PHRASE.search(text, max(reached, unit.start() - _LONGEST_BEFORE_UNIT))
    ):
        reached = phrase.end()
        if phrase["ago"]:
            yield phrase.start(), reached, "g" if "年" in phrase[0] else "b"
        elif _is_duration(phrase):
            yield phrase.start(), reached, "r" if phrase["recent"] else "d"


def _is_duration(phrase: re.Match[str]) -> bool:
    """Not a date, an age, a frequency, a dose or a time in pregnancy."""
    text, (start, end) = phrase.string, phrase.span()
    before = text[max(start - 7, 0) : start]
    if _DATE.match(phrase[0]) or _NOT_AFTER.search(before) or _NOT_BEFORE.match(text, end, end + 14):
        return False
    if _EVERY_DAY.search(before):
        return False
    if _MONTH.fullmatch(phrase[0]) and (text.startswith(("开始", "起"), end) or _STILL.match(text, end)):
        return False
    is_days = _FEW_DAYS.fullmatch(phrase[0]) and text[end : end + 1].isalpha()
    return bool(phrase["recent"] or is_days or not _AGE_OF.search(before))


@functools.lru_cache(maxsize=4096)
def days_in(phrase: str) -> float | None:
    """None unless the folded phrase is definite, as 两三天 and 2周余 are not. A month is 30 days, a year 365."""
    parts = list(_DEFINITE.finditer(phrase))
    if not parts or "".join(part[0] for part in parts) != phrase.replace("零", ""):
        return None
    days = 0.0
    for number, half, unit, half_after in (part.groups() for part in parts):
        if (count := _count(number)) is None:
            return None
        days += (count + (0.5 if half or half_after else 0)) * _DAYS_IN[unit]
    return int(days) if days.is_integer() else round(days, 3)


def roughly(phrase: str) -> float:
    """Days, for ranking alone: 半个多月 outlasts 1天."""
    parts = _DEFINITE.finditer(re.sub("好?几|数", "三", re.sub("[多余来+]|(?<=十)几", "", phrase)))
    return sum((_count(part[1]) or 3) * _DAYS_IN[part[3]] for part in parts)


def _count(number: str) -> float | None:
    if number == "半" or number[0].isdecimal():
        return 0.5 if number == "半" else float(number)
    import cn2an  # Slow to import.

    try:
        return cn2an.cn2an(number.replace("两", "二").replace("俩", "二"), "strict")  # Lenient modes read 两三 as 23.
    except ValueError:
        return None
