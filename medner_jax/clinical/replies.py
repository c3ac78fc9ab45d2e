"""Questions and their answers, and what one turn says of a finding that another only mentions."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from medner_jax.clinical.knowledge import Role, Words
from medner_jax.clinical.lasting import replied_duration
from medner_jax.clinical.outline import Finding, Outline

_QUESTION = re.compile(r"[?qQWU]|[Fnv][nv];")
_NO = re.compile(r"[.fwlASOHE1236]{0,5}+(?>(?:[NnvZ][fyi]{0,4}+){1,3})[,;Aq]")
_ECHO = re.compile(r"[.fwlAOP3]{0,5}+(?P<no>[nv][.fnv]{1,5}+)?[,;]")
_DEGREE = re.compile(r"[fwl]{0,3}+[PAS]f{0,4}+[,;]")
_GONE_YET = re.compile(r"F[fw]{0,3}+Zf{0,2}+[qnv?]")
_HOW_LONG = re.compile(r"[fw.]{0,4}+Uf{0,3}+[q?;]")
_SENTENCE_END = re.compile("[;?]")
_LONGEST_RUN = 6


@dataclass(slots=True)
class OutlinedTurn:
    speaker: object
    role: Role | None
    has_findings: bool
    make_outline: Callable[[], Outline]
    _outline: Outline | None = None

    @property
    def outline(self) -> Outline:
        """Most turns have no finding, and are read only if they may answer a question."""
        self._outline = self._outline or self.make_outline()
        return self._outline


def read_replies(turns: Sequence[OutlinedTurn], replies: Words, name_of: Callable[[Finding], str]) -> None:
    """Settles questions and a doctor's passing mentions. `name_of` is the same for mentions of the same thing."""
    for turn in turns:
        if turn.has_findings:
            _answer_own_questions(turn, replies)
    if len(turns) > 1:
        runs = [list(run) for _, run in itertools.groupby(turns, lambda turn: turn.role or turn.speaker)]
        for run, following, later in zip(runs, runs[1:], [*runs[2:], []], strict=False):
            for turn in run[-_LONGEST_RUN:]:
                if turn.has_findings:
                    _answer(turn, run[-_LONGEST_RUN:], following[:_LONGEST_RUN], later, replies)
    _carry([(finding, turn.role) for turn in turns if turn.has_findings for finding in turn.outline.findings], name_of)


def _answer_own_questions(turn: OutlinedTurn, replies: Words) -> None:
    """A transcript without speakers: 发烧吗？没有。"""
    outline = turn.outline
    if turn.role is None and "?" in outline.symbols[:-2]:
        ends = [-1, *(end.start() for end in _SENTENCE_END.finditer(outline.symbols))]
        for before, end, after in zip(ends, ends[1:], ends[2:], strict=False):
            asked = [finding for finding in outline.within(before, end) if finding.mood == "asked"]
            if asked and after > end + 1:
                _take(asked, outline, end + 1, replies, strictly=True)


def _answer(
    turn: OutlinedTurn,
    run: Sequence[OutlinedTurn],
    following: Sequence[OutlinedTurn],
    later: Sequence[OutlinedTurn],
    replies: Words,
) -> None:
    findings = turn.outline.findings
    if turn.role != "patient" and "U" in turn.outline.symbols:
        _take_duration(findings, following[0])
    elif turn.role == "patient" and later and any(_asks_how_long(question) for question in following):
        _take_duration(findings, later[0])
    reply = following[0].outline
    if (gone := _GONE_YET.search(turn.outline.symbols)) and "Z" in reply.symbols[:3] and _NO.match(reply.symbols):
        _take(turn.outline.within(*gone.span()), reply, 0, replies, strictly=True)  # 咳嗽好了吗？好了。
    asked = [finding for finding in findings if finding.mood == "asked"]
    if not asked:
        return
    questions = [each for each in run if each is turn or _QUESTION.search(each.outline.symbols)]
    number = next(number for number, each in enumerate(questions) if each is turn)
    # Several questions are answered in order. Any of the replies may be the one to the last.
    in_order = list(following[number : number + 1]) if len(following) >= len(questions) else []
    for each in in_order + list(following if turn is questions[-1] else ()):
        if _take(asked, each.outline, 0, replies, strictly=turn.role == "patient"):
            return


def _asks_how_long(turn: OutlinedTurn) -> bool:
    """A bare 多久了, which is about what the patient has just said."""
    if turn.has_findings or turn.role != "doctor":
        return False
    turn.outline.as_questions()
    return bool(_HOW_LONG.match(turn.outline.symbols))


def _take_duration(findings: Sequence[Finding], reply: OutlinedTurn) -> None:
    for finding in findings if (duration := replied_duration(reply.outline)) else ():
        finding.duration = finding.duration or duration


def _take(asked: Sequence[Finding], reply: Outline, place: int, replies: Words, *, strictly: bool) -> bool:
    """Whether the reply, from this symbol on, is a yes or a no. `strictly`, a yes must be all of its clause."""
    symbols, start = reply.symbols, reply.span(place)[0]
    if no := _NO.match(symbols, place):
        return _settle(asked, reply.written(start, reply.span(no.end() - 2)[1]), denied=True)
    if (echo := _ECHO.match(symbols, place)) and len(echo[0]) > 1:  # 不烧 or 特别怕, where no finding was marked.
        words = reply.written(start, reply.span(echo.end() - 2)[1])
        said = words.rstrip("了的啊呀")[-1:] if echo["no"] or len(words) <= 3 else ""
        if named := [finding for finding in asked if said and said in finding.entities[0].text]:
            return _settle(named, words, denied=bool(echo["no"]))
    opening = next(iter(replies.find(reply.visible[start : start + 6])), None)
    kind, length = (replies.kinds[opening[0]], opening[2]) if opening and opening[1] == 0 else (None, 0)
    clause = re.split("[,;?]", symbols[place : place + 12])[0]
    after = place + len(clause)
    goes_on = kind in ("heard", "agrees") and not (strictly or place) and symbols.startswith(",", after)
    if goes_on and after + 1 < len(symbols) and _take(asked, reply, after + 1, replies, strictly=False):
        return True
    # A yes must fill its clause, or nearly: 有时间再量 is none.
    if re.search("[FNnvxa]", clause) or clause.count(".") > max(length, 1) or (strictly and len(clause) > 2):
        return False
    if kind == "yes_to_all" or (kind in ("yes", "agrees") and len(asked) == 1):
        agrees = reply.written(start, start + length)
        return _settle(asked, agrees, denied=asked[0].asked_in_the_negative and "有" not in agrees)
    if len(asked) == 1 and (degree := _DEGREE.match(symbols, place)):
        return _settle(asked, reply.written(start, reply.span(degree.end() - 2)[1]), denied=False)
    return False


def _settle(findings: Sequence[Finding], cue: str, *, denied: bool) -> bool:
    for finding in findings:
        finding.mood, finding.cue = "denied" if denied else "affirmed", cue
    return bool(findings)


def _carry(findings: Sequence[tuple[Finding, Role | None]], name_of: Callable[[Finding], str]) -> None:
    """A question takes what is next said of its finding, and a doctor's mention is present if it ever was."""

    def is_open(finding: Finding, role: Role | None) -> bool:
        return finding.mood == "asked" or (role == "doctor" and finding.mood == "plain")

    if not any(itertools.starmap(is_open, findings)):
        return
    stated: dict[tuple[str, str | None], list[int]] = defaultdict(list)
    affirmed: dict[tuple[str, str | None], Finding] = {}
    for index, (finding, role) in enumerate(findings):
        if finding.mood in ("plain", "affirmed", "denied") and not is_open(finding, role) and not finding.historical:
            stated[key := (name_of(finding), finding.subject)].append(index)
            if finding.mood != "denied":
                affirmed[key] = finding
    for index, (finding, role) in enumerate(findings):
        if not is_open(finding, role):
            continue
        if places := stated.get(key := (name_of(finding), finding.subject)):
            source, _ = findings[places[min(bisect.bisect(places, index), len(places) - 1)]]
            source = source if finding.mood == "asked" else affirmed.get(key, source)
            finding.mood, finding.cue = "denied" if source.mood == "denied" else "affirmed", source.cue
        elif finding.mood == "plain":
            finding.mood = "affirmed" if finding.is_presumed else "general"
