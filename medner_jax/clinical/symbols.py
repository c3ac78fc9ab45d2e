"""The symbols that the status rules match, and helpers that build regular expressions from them.

`outline.py` turns a text into a string of symbols. In the examples of the rule files, square brackets mark the
findings. So 没有[发烧]，[咳嗽]三天 (no fever, a cough for three days) becomes:

    DENIES, FINDING, COMMA, FINDING, DURATION, FULL_STOP

A cue is a word that affects the status of a finding. Its scope is the part of the text that it applies to. The cue
words are listed in `data/status.toml`. Each symbol is a single character, and it does not matter which one.
"""

import re

# Findings and other text.
FINDING = "F"  # A symptom or disease that the tagger has marked.
OTHER_TEXT = "."  # One character that is in no word list, or the whole name of a drug or test.

# Punctuation. Every outline ends with FULL_STOP.
COMMA = ","  # ， or a space between Chinese characters
FULL_STOP = ";"  # 。！； or a line break
QUESTION_MARK = "?"  # ？

# Times, which `durations.py` finds.
DURATION = "d"  # 三天 (for three days)
RECENT_DURATION = "r"  # 近半年 (for the last six months)
DAYS_AGO = "b"  # 两天前 (two days ago), or any other unit shorter than a year
YEARS_AGO = "g"  # 五年前 (five years ago)

# Negation.
DENIES_FORMALLY = "N"  # 无 (no), 未见 (not seen)
DENIES = "n"  # 没有 (does not have), 并非 (is not)
DENIES_NEXT = "v"  # 不, 没 (not)
DENIES_FURTHER = "u"  # 没有其他 (no other), 未见异常 (nothing abnormal)
RESOLVES = "Z"  # 好了 (has cleared up), 阴性 (negative)
RHETORICAL = "R"  # 没有一天 (there is not one day), 怎么能 (how could)
NOT_A_CUE = "x"  # 不小心 (by accident), 你好 (hello): these only contain a cue word

# Affirmation.
PERSISTS = "P"  # 加重 (worse), 未见好转 (no better)
AFFIRMS = "A"  # 有点 (a little), 仍有 (still has)
OR_STILL = "S"  # 还是 ("or" in a question, otherwise "still")
RECURS = "O"  # 总是 (always), 反复 (repeatedly), 伴有 (accompanied by)
BEGINS = "o"  # 开始 (began), 至今 (until now)
HAS = "y"  # 有 (has), 患 (suffers from)
IS = "i"  # 是, 为 (is)
ALL = "l"  # 都, 均 (all)
DIAGNOSES = "G"  # 诊断为 (diagnosed with), 得了 (has caught)

# Uncertainty and questions.
HEDGES = "H"  # 可能 (maybe), 怀疑 (suspected)
ASKS = "Q"  # 是否, 有没有 (is there)
ASKS_AFTER = "q"  # 吗, 吧 (particles that end a question)
ASKS_HOW = "W"  # 怎么办 (what to do), 为什么 (why)
ASKS_HOW_MUCH = "U"  # 多久 (how long), 几次 (how many times)
CONDITION = "C"  # 如果 (if), 万一 (in case)

# General statements, which are about no particular person.
ADVISES = "D"  # 预防 (prevent), 常见于 (is common in)
GENERALISES = "L"  # 可引起 (can cause), 是一种 (is a kind of)
COUNSELS = "M"  # 建议 (I suggest), 应该 (should)
VACCINE_OR_TEST = "V"  # 疫苗 (vaccine), 抗体 (antibody)

# Words that continue or end a scope.
CAUSES = "K"  # 引起的 (caused by)
CONTRAST = "T"  # 但是 (but), 后来 (later)
ACTION = "a"  # 吃 (take), 治疗 (treat), 就 (then)
JOINS = "j"  # 、, 和 (and), 或 (or)
FILLER = "f"  # 也 (also), 了 (a particle), 症状 (symptom)
LIST_END = "e"  # 等, 等症状 (and such symptoms)

# Past and present.
PAST = "p"  # 既往 (in the past), 去年 (last year)
PAST_AFTER = "h"  # 史, 病史 (history of)
NOW = "w"  # 现在 (now), 最近 (recently)

# People.
PATIENT = "1"  # 患者 (the patient), 你 (you)
SELF = "2"  # 我 (I)
CHILD = "3"  # 宝宝 (the baby), 我儿子 (my son)
RELATIVE = "4"  # 我妈 (my mother), 丈夫 (husband)
NON_RELATIVE = "5"  # 同事 (colleague), 朋友 (friend)
SAME_PERSON = "6"  # 他 (he), 她 (she)
FAMILY_HISTORY = "Y"  # 家族史 (family history)
INHERITED = "I"  # 遗传 (hereditary), 去世 (passed away)
INFORMS = "E"  # 代诉 (reports for the patient), 带 (brings)

# Groups. Each is a string of several symbols, so use it in the helpers below or after `in`.
SENTENCE_ENDS = FULL_STOP + QUESTION_MARK
CLAUSE_ENDS = COMMA + SENTENCE_ENDS
DURATIONS = DURATION + RECENT_DURATION
DENIALS = DENIES_FORMALLY + DENIES + DENIES_NEXT
INFORMAL_DENIALS = DENIES + DENIES_NEXT
YES_NO_QUESTIONS = QUESTION_MARK + ASKS_AFTER + ASKS
QUESTIONS = YES_NO_QUESTIONS + ASKS_HOW + ASKS_HOW_MUCH
PEOPLE = PATIENT + SELF + CHILD + RELATIVE + NON_RELATIVE + SAME_PERSON

SYMBOL_OF_KEY = {
    "denies_formally": DENIES_FORMALLY, "denies": DENIES, "denies_next": DENIES_NEXT, "denies_further": DENIES_FURTHER,
    "resolves": RESOLVES, "rhetorical": RHETORICAL, "not_a_cue": NOT_A_CUE, "nobody": NOT_A_CUE,
    "persists": PERSISTS, "affirms": AFFIRMS, "or_still": OR_STILL, "recurs": RECURS, "begins": BEGINS,
    "has": HAS, "is": IS, "all": ALL, "diagnoses": DIAGNOSES,
    "hedges": HEDGES, "asks": ASKS, "asks_after": ASKS_AFTER, "asks_how": ASKS_HOW, "asks_how_much": ASKS_HOW_MUCH,
    "conditions": CONDITION,
    "advises": ADVISES, "generalises": GENERALISES, "counsels": COUNSELS, "names": VACCINE_OR_TEST,
    "causes": CAUSES, "turns": CONTRAST, "acts": ACTION, "joins": JOINS, "fillers": FILLER, "list_ends": LIST_END,
    "past": PAST, "past_after": PAST_AFTER, "now": NOW,
    "patient": PATIENT, "self": SELF, "child": CHILD, "family": RELATIVE, "others": NON_RELATIVE,
    "same_person": SAME_PERSON, "family_history": FAMILY_HISTORY, "inherited": INHERITED, "informs": INFORMS,
}  # fmt: skip
"""The symbol for each key of the `[cues]` table in `data/status.toml`."""


# These four helpers take symbols and groups. A pattern may also contain a symbol by itself, except for OTHER_TEXT and
# QUESTION_MARK: they are special in regular expressions, so they need one of these helpers.


def any_of(*symbols: str) -> str:
    """Matches one of these symbols."""
    return f"[{re.escape(''.join(symbols))}]"


def none_of(*symbols: str) -> str:
    """Matches one symbol that is not among these."""
    return f"[^{re.escape(''.join(symbols))}]"


def skip(*symbols: str, at_most: int | None = None) -> str:
    """Matches zero or more of these symbols. The repeat is possessive: it never backtracks, which keeps time linear."""
    return any_of(*symbols) + _possessive_repeat(at_most)


def skip_until(*symbols: str, at_most: int | None = None) -> str:
    """Matches everything before the next of these symbols, or only the first `at_most` symbols. Also possessive."""
    return none_of(*symbols) + _possessive_repeat(at_most)


def _possessive_repeat(at_most: int | None) -> str:
    return "*+" if at_most is None else f"{{0,{at_most}}}+"


# The remaining helpers take patterns. Except in `either`, the parts must match one after another.


def rule(*parts: str) -> re.Pattern[str]:
    return re.compile(sequence(*parts))


def sequence(*parts: str) -> str:
    return "".join(parts)


def either(*alternatives: str) -> str:
    """The alternatives are tried in order."""
    return f"(?:{'|'.join(alternatives)})"


def optional(*parts: str) -> str:
    return f"(?:{sequence(*parts)})?"


def repeated(*parts: str, at_least: int = 0, at_most: int | None = None) -> str:
    """Matches the parts as many times as possible, and never backtracks."""
    # This must be an atomic group. Early releases of Python 3.11, such as Debian 12's 3.11.2, give wrong matches for a
    # group with a possessive repeat.
    return f"(?>(?:{sequence(*parts)}){{{at_least},{'' if at_most is None else at_most}}})"


def named(name: str, *parts: str) -> str:
    return f"(?P<{name}>{sequence(*parts)})"


def followed_by(*parts: str) -> str:
    return f"(?={sequence(*parts)})"


def not_followed_by(*parts: str) -> str:
    return f"(?!{sequence(*parts)})"


def not_preceded_by(*parts: str) -> str:
    return f"(?<!{sequence(*parts)})"
