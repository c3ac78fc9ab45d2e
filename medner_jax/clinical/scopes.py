"""Which findings each cue speaks of, within one turn. `outline.py` has the symbols.

Each pattern consumes what it scans or is bounded, so the work is linear in the text. Later rules overrule earlier.
"""

import bisect
import re
from collections.abc import Iterable

from medner_jax.clinical.knowledge import Role
from medner_jax.clinical.outline import Finding, Mood, Outline

# Early releases of Python 3.11, such as Debian 12's, mismatch a group with a possessive repeat. Atomic groups are safe.
LIST = r"F(?>(?:F|[.fhe]{0,3}+(?>(?:j[.fOPaoh]{0,7}+)+)F)*)"
_MORE_LISTS = rf"(?>(?:[fh]*+,j?{LIST}(?=[fhe]*+[,;?]|[fh]*+e))*)"
CLAUSE = re.compile(r"[^,;?]*+[,;?]")
SENTENCE = re.compile(r"[^;?]*+[;?]")

_DENIAL = re.compile(
    rf"N[fyY]*+(?>(?:[.fOPaohe]{{0,9}}+j)*)[.fOPaoK]{{0,9}}+{LIST}{_MORE_LISTS}"
    rf"|n[fyi]*+(?>(?:[.fOPo]{{0,6}}+j)*)[.fOPo]{{0,6}}+{LIST}(?:(?>(?:,{LIST})+)(?=e))?"
    rf"|[vu][fyio]*+{LIST}"
)
_RHETORICAL = re.compile(rf"R[^,;?NnvR]{{0,8}}+[nv]f*+{LIST}")
_RUN_ON = re.compile(r"FF(?=f?[PASd])")
_GONE = r"(?:[fwdbAli]*+(?P<gone>Z)(?![f]*+[qnv?])|[fweAlhy]*+(?P<denied>[Nnv])[fy]*+(?=[,;?]))"
_GONE_SINCE = r"[^F,;?]{0,8}+,(?:f*+w[fl]*+(?P<since>[Zn])|[fl]*+(?P<ended>Z))f*+(?=[,;])"
_AFTER_LIST = re.compile(
    rf"(?P<earlier>(?>(?:{LIST}f*+,(?=F))*))(?P<list>{LIST})"
    rf"(?:{_GONE}|[fehi]*+(?P<hedged>H)[fi]*+(?=[,;?])|[fehyiKAl]*+(?P<asked>[q?]|Q[fy]*+(?=[,;?]))|{_GONE_SINCE})?"
)
_CUE_AFTER = re.compile("[ZNnvHqQ?]")
_REACHING = re.compile(rf"[HQD][fiOK1-6]*+[^,;?TKHQDOW]*+{_MORE_LISTS}")
_CONDITION = re.compile(r"C[^,;?TwCW]*+(?:,(?![1-6])[^,;?TwCW]*+){0,2}")
_GENERAL = re.compile(rf"L[^,;?TL]*+{_MORE_LISTS}(?:,fi{LIST})?")  # …，表现为心慌
_CHOICE = re.compile(rf"i[.f]{{0,4}}+{LIST}[fKq]*+,?(?P<cue>S)[.f]{{0,4}}+(?:{LIST})?")
_ALL_PATIENTS = re.compile(r"(?<![^,;?])[.Fjf]{0,8}Ff?1[^,;?M]{0,6}+(?P<cue>M)[^;?]*+")
_OF_SOMEONE = re.compile(r"(?<![Ff])[123456]")
_DIAGNOSIS = re.compile(rf"(?:G|(?<![Ff])[13][fAw]*+[yi])[^,;?FG13]{{0,6}}+{LIST}")
_HISTORY = re.compile(rf"{LIST}(?:[fe]*+(?P<history>h))?")
_PAST = re.compile(r"[pg][^,;?wrbopg]*+(?:,?(?P<began>o)|[^;?wrbASTopg2]*+)")
_REPEATED = re.compile(r"(?<![不没])([^\W不没]{1,3})[不没]\1")
_MAY_REPEAT = re.compile(r"[不没](?:(?<=(.).)\1|(?<=(..).)\2|(?<=(...).)\3)")  # Quicker, as it starts at 不 or 没.
_ASKING = re.compile("[qQ?]")
_NOT_IF = re.compile(rf"[Nnv]f*+{LIST}f*+a")
_LONGEST_REMARK = 60
_REACHING_MOODS: dict[str, Mood] = {"H": "hedged", "Q": "asked", "D": "general"}


def read_scopes(outline: Outline, role: Role | None) -> None:
    """Sets each finding's mood, cue and `historical`."""
    if role == "doctor":
        outline.as_questions()
    symbols = outline.symbols
    _denials(outline)
    _cues_after(outline, role)
    for scope in _REACHING.finditer(symbols):
        _mark(outline, scope, _REACHING_MOODS[scope[0][0]])
    for choice in _CHOICE.finditer(symbols) if "S" in symbols else ():
        _set(outline.within(*choice.span()), "asked", outline.word(choice.start("cue")))
    for advice in _ALL_PATIENTS.finditer(symbols) if "M" in symbols else ():
        _set(outline.within(*advice.span()), "general", outline.word(advice.start("cue")))
    if _MAY_REPEAT.search(outline.visible):
        _repeated_questions(outline)
    for scope in _CONDITION.finditer(symbols) if "C" in symbols else ():
        # 如果咳嗽加重 supposes the worsening, not the cough.
        doubtful = [f for f in outline.within(*scope.span()) if symbols[f.place + 1] != "P"]
        _set(doubtful, "supposed", outline.word(scope.start()))
    if "L" in symbols:
        _general_statements(outline)
    for finding in outline.findings:
        if symbols[finding.place + 1] == "V":
            finding.mood, finding.cue = "general", outline.word(finding.place + 1)
        finding.is_explicitly_general = finding.mood == "general"
    if role == "doctor":
        _doctors_statements(outline)
    _past(outline)


def negated_chunks(outline: Outline) -> list[tuple[int, int]]:
    """The symbols of each denial: its cue, its list and any closing phrase."""
    symbols = outline.symbols
    closing = re.compile("(?:[fh]*+e)?")
    chunks = [(scope.start(), closing.match(symbols, scope.end()).end()) for scope in _DENIAL.finditer(symbols)]  # type: ignore[union-attr]
    after = (found for found in _AFTER_LIST.finditer(symbols) if found.lastgroup in ("gone", "denied"))
    return sorted(chunks + [(found.start("list"), found.end(str(found.lastgroup))) for found in after])


def _set(findings: Iterable[Finding], mood: Mood, cue: str | None) -> None:
    for finding in findings:
        finding.asked_in_the_negative |= mood == "asked" and finding.mood == "denied"
        finding.mood, finding.cue = mood, cue


def _mark(outline: Outline, scope: re.Match[str], mood: Mood) -> None:
    """For a scope that begins with its cue."""
    _set(outline.within(*scope.span()), mood, outline.word(scope.start()))


def _denials(outline: Outline) -> None:
    symbols = outline.symbols
    for scope in _DENIAL.finditer(symbols):
        # In 不发烧咳嗽厉害 only the missing comma makes a list.
        runs_on = scope[0][0] != "N" and _RUN_ON.match(symbols, scope.end() - 2)
        end = scope.end() - bool(runs_on)
        # In 口苦，嗳气，无恶寒，便溏 and in 结膜无充血，晶状体混浊 each comma begins a new statement.
        if scope[0][0] == "N" and symbols.endswith(("F,F,", "."), 0, scope.start()) and "," in scope[0]:
            end = scope.start() + scope[0].index(",")
        _set(outline.within(scope.start(), end), "denied", outline.word(scope.start()))
    for scope in _RHETORICAL.finditer(symbols) if "R" in symbols else ():
        _mark(outline, scope, "affirmed")


def _cues_after(outline: Outline, role: Role | None) -> None:
    symbols = outline.symbols
    for found in _AFTER_LIST.finditer(symbols) if _CUE_AFTER.search(symbols) else ():
        kind = found.lastgroup
        if kind in ("list", None):
            continue
        cue, start = found.start(kind), found.start("list")
        # 发烧没有 is an answer from a patient, but a question from a doctor. 发烧不 always asks.
        asks = kind == "denied" and (role == "doctor" or symbols[found.end()] == "?" or _is_bare_not(outline, cue))
        if kind == "asked" or asks:
            clause = symbols[max(start - 12, 0) : start].rpartition(",")[2].rpartition(";")[2].rpartition("?")[2]
            if role != "doctor" and _takes_for_granted(clause, symbols[cue]):
                continue
            is_one_list = role == "doctor" or symbols[max(found.start() - 1, 0)] == "i"
            _set(outline.within(found.start() if is_one_list else start, cue), "asked", outline.word(cue))
        else:
            # 发烧，咳嗽都没有 needs both. 咽干，声嘶、咽痛均已消失 has its list already.
            is_one_list = "l" in symbols[found.end("list") : cue] and found["list"] == "F"
            first = found.start() if is_one_list else start
            _set(outline.within(first, cue), "hedged" if kind == "hedged" else "denied", outline.word(cue))


def _is_bare_not(outline: Outline, place: int) -> bool:
    return outline.symbols[place] == "v" and outline.symbols[place - 1] == "F" and outline.symbols[place + 1] in ",;?"


def _takes_for_granted(before: str, mark: str) -> bool:
    """怎么治疗高血压？ 能治头痛吗？ 最近总是头晕？"""
    return "W" in before or "U" in before or before.endswith("a") or (mark == "?" and "O" in before)


def _repeated_questions(outline: Outline) -> None:
    """咳不咳, 发没发烧 and 头痛不痛, but not the twice-said 不痛不痛."""
    starts = [finding.start for finding in outline.findings]
    for question in _REPEATED.finditer(outline.visible):
        first, after = bisect.bisect(starts, question.start()), bisect.bisect_left(starts, question.end())
        touched = [finding for finding in outline.findings[max(first - 1, 0) : after] if finding.end > question.start()]
        for finding in touched:
            finding.mood, finding.cue = "asked", outline.written(*question.span())


def _general_statements(outline: Outline) -> None:
    symbols = outline.symbols
    for clause in CLAUSE.finditer(symbols):
        if (cue := symbols.find("L", *clause.span())) < 0:
            continue
        reach = _GENERAL.match(symbols, cue)
        assert reach
        if not _OF_SOMEONE.search(symbols, clause.start(), cue):
            _set(outline.within(clause.start(), reach.end()), "general", outline.word(cue))
        elif _ASKING.search(clause[0]):  # 我的高血压会导致中风吗 leaves the first finding the patient's.
            _mark(outline, reach, "general")


def _doctors_statements(outline: Outline) -> None:
    """What is left plain may still be the patient's, if the patient has said so."""
    symbols = outline.symbols
    for scope in _DIAGNOSIS.finditer(symbols):
        _set((f for f in outline.within(*scope.span()) if f.mood == "plain"), "affirmed", outline.word(scope.start()))
    for scope in _NOT_IF.finditer(symbols):  # 没有头晕就停药
        _mark(outline, scope, "general")
    is_lecture = len(outline.visible) > _LONGEST_REMARK
    for sentence in SENTENCE.finditer(symbols):
        said = sentence[0]
        counsel = outline.word(sentence.start() + said.index("M")) if "M" in said else None
        is_impersonal = "F1" in said or (is_lecture and not _OF_SOMEONE.search(said))
        asks = bool(_ASKING.search(said) or "U" in said) and "W" not in said
        for finding in outline.within(*sentence.span()):
            if finding.mood == "supposed" or is_impersonal:
                finding.mood = "general"
            elif counsel and finding.mood in ("plain", "denied"):
                finding.mood, finding.cue = "general", counsel
            finding.is_presumed = asks


def _past(outline: Outline) -> None:
    symbols = outline.symbols
    scopes = [scope for scope in _PAST.finditer(symbols) if not scope["began"]]  # 去年开始头晕 goes on.
    if "h" in symbols:
        scopes += [scope for scope in _HISTORY.finditer(symbols) if scope["history"]]
    for scope in scopes:
        for finding in outline.within(*scope.span()):
            finding.historical = symbols[finding.place + 1] != "P"  # 曾在外院就诊，咳嗽未见好转
