"""Finds the phrases that say how long or how long ago, and converts durations to days.

The patterns in this file match the folded text itself, not its symbols.
"""

import functools
import re
from collections.abc import Iterator

from medner_jax.clinical.symbols import DAYS_AGO, DURATION, RECENT_DURATION, YEARS_AGO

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

# An exact or vague number. Example: 好几 (quite a few)
_NUMBER = rf"(?:\d{{1,4}}(?:\.\d{{1,2}})?|[{_DIGITS}]{{1,5}}|半|好几|几十?|数十?|多|[大小]半)"

# A number or a range. Example: 3到5 (three to five)
_NUMBER_OR_RANGE = rf"{_NUMBER}(?:[-~～—至到、]{_NUMBER})?"

# A number and its unit, with any words such as "more than" or "and a half". Example: 半个多月 (over half a month)
_LENGTH = rf"{_NUMBER_OR_RANGE}[多余来几+]?个?[多半整]?(?:{_UNIT})(?:半|[多余]|左右|以上)?"

# A quick check of a phrase's first character, which must not be in the middle of a number.
# Example: 约3天 (about 3 days)
_PHRASE_START = rf"(?=[\d{_DIGITS}半好几数多大小近约将这最不超快])(?<![\d.{_DIGITS}])"

# A word that makes a length approximate. Example: 将近一年 (nearly a year)
_APPROXIMATELY = "(?:将近|大约|大概|约|不到|不足|超过|快)"

# A whole time phrase. It may also be a date or an age, which `_is_duration` rules out.
# Example: 大约一年零三个月前 (about a year and three months ago)
_TIME_PHRASE = re.compile(
    rf"{_PHRASE_START}(?P<recent>最近这?|近|这)?{_APPROXIMATELY}?(?:{_LENGTH})(?:零?{_LENGTH})?(?P<ago>[以之]?前)?"
)

# A unit of time. Example: 两个星期 (two weeks)
_ANY_UNIT = re.compile(_UNIT)
_LONGEST_BEFORE_UNIT = len("最近这将近1000.25-1000.25多个半")

# A phrase that is a date. Example: 2019年 (the year 2019)
_DATE = re.compile(r"(?:19|20)\d\d年|0\d[年月]|.*月\d+日")

# A phrase that is either a month of the year or a number of months. Example: 三月 (March, or three months)
_MONTH_NAME = re.compile(r"(?:\d\d?|[一二三四五六七八九十]+)月")

# Words that show that the phrase before them is a starting point. Example: 三月到现在 (from March until now)
_UNTIL_NOW = re.compile(r"\w{0,6}?(?:到现在|至今)")

# Words that make the next phrase an ordinal, a point in time, an age or a stage of pregnancy.
# Example: 怀孕 (pregnant), as in 怀孕12周
_NON_DURATION_PREFIX = re.compile(
    r"(?:[每第孕隔哪那前后上下头过无没]|没有|怀孕|妊娠|停经|出生|生后|产后|术后|年龄[:：]?|岁零?|[年月]|怀孕已?经?有?了?)$"
)

# A number of times or doses. Example: 一天吃三次 (take it three times a day)
_TIMES_OR_DOSES = rf"[^\W\d]{{0,4}}?(?:\d{{1,3}}|[{_DIGITS}几数多])[-~～到至{_DIGITS}\d多来余]{{0,3}}[次回遍片粒顿支袋]"

# Words that make the previous phrase an age, a date, a deadline, a frequency or a dose.
# Example: 八个月的宝宝 (a baby of eight months)
_NON_DURATION_SUFFIX = re.compile(
    r"[岁龄份号初底中旬后内大]|[以之][后内]|到晚|比一|的?(?:宝|婴|孩|小孩|男|女|药|疗程)|\d{1,2}[号日]"
    rf"|{_TIMES_OR_DOSES}"
)

# Words that make the next phrase part of a routine. Example: 每天睡 (every day sleeps), as in 每天睡五小时
_FREQUENCY_PREFIX = re.compile(r"每[天日次晚周月年]\w*$")

# A person, so that the next phrase is probably an age.
# Example: 宝宝刚满 (the baby has just turned), as in 宝宝刚满六个月
_AGE_PREFIX = re.compile(
    r"(?:宝宝?|宝贝|孩子?|婴儿|儿子|女儿|娃|患儿|[男女])[,，]?(?:现在|今天|才|刚|刚?满|快|已经|有)?$"
)

# A small number of days. Example: 两三天 (two or three days)
_FEW_DAYS = re.compile(r"\D?\d?\D?[天日][多余半]?")

# A number and a unit, with "and a half" before or after the unit. Example: 一个半月 (a month and a half)
_EXACT_LENGTH = re.compile(rf"(\d+(?:\.\d+)?|[{_DIGITS}]+|半)个?(半)?({_UNIT})(半)?")


def find_times(text: str) -> Iterator[tuple[int, int, str]]:
    """Yields the start, end and symbol of each duration, and of each phrase that says how long ago."""
    reached = 0
    # Every phrase has a unit. Searching for the unit first is much faster than trying the whole pattern everywhere.
    while (unit := _ANY_UNIT.search(text, reached)) and (
        phrase := _TIME_PHRASE.search(text, max(reached, unit.start() - _LONGEST_BEFORE_UNIT))
    ):
        reached = phrase.end()
        if phrase["ago"]:
            yield phrase.start(), reached, YEARS_AGO if "年" in phrase[0] else DAYS_AGO
        elif _is_duration(phrase):
            yield phrase.start(), reached, RECENT_DURATION if phrase["recent"] else DURATION


def _is_duration(phrase: re.Match[str]) -> bool:
    """Returns False for a date, an age, a frequency, a dose or a stage of pregnancy."""
    text, (start, end) = phrase.string, phrase.span()
    before = text[max(start - 7, 0) : start]
    if _DATE.match(phrase[0]) or _NON_DURATION_PREFIX.search(before) or _NON_DURATION_SUFFIX.match(text, end, end + 14):
        return False
    if _FREQUENCY_PREFIX.search(before):
        return False
    if _MONTH_NAME.fullmatch(phrase[0]) and (text.startswith(("开始", "起"), end) or _UNTIL_NOW.match(text, end)):
        return False
    # After a person, a time is an age, unless it is a few days and the clause goes on.
    # Example: 宝宝三天没大便 (the baby has had no stool for three days)
    is_days = _FEW_DAYS.fullmatch(phrase[0]) and text[end : end + 1].isalpha()
    return bool(phrase["recent"] or is_days or not _AGE_PREFIX.search(before))


@functools.lru_cache(maxsize=4096)
def days_in(phrase: str) -> float | None:
    """Converts a folded duration to days. A month is 30 days, and a year is 365.

    Returns None if the duration is not exact, such as 两三天 (two or three days) or 2周余 (over two weeks).
    """
    parts = list(_EXACT_LENGTH.finditer(phrase))
    if not parts or "".join(part[0] for part in parts) != phrase.replace("零", ""):
        return None
    days = 0.0
    for number, half, unit, half_after in (part.groups() for part in parts):
        if (count := _parse_number(number)) is None:
            return None
        days += (count + (0.5 if half or half_after else 0)) * _DAYS_IN[unit]
    return int(days) if days.is_integer() else round(days, 3)


def roughly(phrase: str) -> float:
    """Estimates the days in any duration. Use it only for ranking: 半个多月 (over half a month) is longer than 1天."""
    parts = _EXACT_LENGTH.finditer(re.sub("好?几|数", "三", re.sub("[多余来+]|(?<=十)几", "", phrase)))
    return sum((_parse_number(part[1]) or 3) * _DAYS_IN[part[3]] for part in parts)


def _parse_number(number: str) -> float | None:
    if number == "半" or number[0].isdecimal():
        return 0.5 if number == "半" else float(number)
    import cn2an  # Slow to import.

    try:
        # The other modes read 两三 (two or three) as 23.
        return cn2an.cn2an(number.replace("两", "二").replace("俩", "二"), "strict")
    except ValueError:
        return None
