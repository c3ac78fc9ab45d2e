"""The rules that work across turns. They pair each question with its reply, which `answers.py` then reads."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from medner_jax.clinical.answers import NO_ANSWER, apply_answer
from medner_jax.clinical.knowledge import Role, Words
from medner_jax.clinical.lasting import read_replied_duration
from medner_jax.clinical.outline import Finding, Outline
from medner_jax.clinical.symbols import (
    ASKS_AFTER,
    ASKS_HOW_MUCH,
    FILLER,
    FINDING,
    FULL_STOP,
    INFORMAL_DENIALS,
    NOW,
    OTHER_TEXT,
    QUESTION_MARK,
    QUESTIONS,
    RESOLVES,
    SENTENCE_ENDS,
    any_of,
    either,
    rule,
    sequence,
    skip,
)

# A question that ends with a denial and has no question mark. Example: [发烧]没有 (any fever?)
_ENDS_WITH_OR_NOT = sequence(any_of(FINDING, INFORMAL_DENIALS), any_of(INFORMAL_DENIALS), FULL_STOP)

# Any sign that a turn is a question. Example: 孩子多大了？ (How old is the child?)
_ANY_QUESTION = rule(either(any_of(QUESTIONS), _ENDS_WITH_OR_NOT))

# A question about whether a finding has gone. Example: [咳嗽]现在好了吗 (has the cough gone now?)
_ASKS_IF_RESOLVED = rule(
    FINDING,
    skip(FILLER, NOW, at_most=3),
    RESOLVES,
    skip(FILLER, at_most=2),
    any_of(ASKS_AFTER, INFORMAL_DENIALS, QUESTION_MARK),
)

# A question that asks "how long?" and little else. Example: 这样多久了？ (How long has it been like this?)
_ASKS_HOW_LONG = rule(
    skip(FILLER, NOW, OTHER_TEXT, at_most=4), ASKS_HOW_MUCH, skip(FILLER, at_most=3), any_of(ASKS_AFTER, SENTENCE_ENDS)
)

# The mark that ends a sentence. Example: [头痛]吗？有。 (Any headache? Yes.)
_SENTENCE_END = rule(any_of(SENTENCE_ENDS))

_LONGEST_RUN = 6  # How many turns on each side of a change of speaker are paired up.


@dataclass(slots=True)
class OutlinedTurn:
    speaker: object
    role: Role | None
    has_findings: bool
    make_outline: Callable[[], Outline]
    _outline: Outline | None = None

    @property
    def outline(self) -> Outline:
        """Built on first use. Most turns have no finding, and need an outline only if they may answer a question."""
        self._outline = self._outline or self.make_outline()
        return self._outline


Run = Sequence[OutlinedTurn]
"""Consecutive turns by the same speaker."""


def read_replies(turns: Sequence[OutlinedTurn], reply_words: Words, name_of: Callable[[Finding], str]) -> None:
    """Decides the status of the findings that are asked about, and of those that a doctor only mentions.

    `name_of` must return the same name for all mentions of the same finding.
    """
    for turn in turns:
        if turn.has_findings:
            _find_answers_within_turn(turn, reply_words)
    if len(turns) > 1:
        runs = [list(run) for _, run in itertools.groupby(turns, lambda turn: turn.role or turn.speaker)]
        for run, following, later in zip(runs, runs[1:], [*runs[2:], []], strict=False):
            for turn in run[-_LONGEST_RUN:]:
                if turn.has_findings:
                    _apply_durations(turn, following[:_LONGEST_RUN], later)
                    _apply_resolution(turn, following[0], reply_words)
                    _apply_yes_or_no(turn, run[-_LONGEST_RUN:], following[:_LONGEST_RUN], reply_words)
    findings = [(finding, turn.role) for turn in turns if turn.has_findings for finding in turn.outline.findings]
    _copy_from_other_mentions(findings, name_of)


def _find_answers_within_turn(turn: OutlinedTurn, reply_words: Words) -> None:
    """Handles a transcript that does not name its speakers, such as [发烧]吗？没有。 (Any fever? No.)"""
    outline = turn.outline
    if turn.role is None and QUESTION_MARK in outline.symbols[:-2]:
        ends = [-1, *(end.start() for end in _SENTENCE_END.finditer(outline.symbols))]
        for before, end, after in zip(ends, ends[1:], ends[2:], strict=False):
            asked = [finding for finding in outline.within(before, end) if finding.mood == "asked"]
            if asked and after > end + 1:
                apply_answer(asked, outline, end + 1, reply_words, strictly=True)


def _apply_durations(turn: OutlinedTurn, following: Run, later: Run) -> None:
    """Gives the turn's findings the duration that is stated in reply to "how long?"."""
    if turn.role != "patient" and ASKS_HOW_MUCH in turn.outline.symbols:
        _apply_replied_duration(turn.outline.findings, following[0])
    elif turn.role == "patient" and later and any(_asks_how_long(question) for question in following):
        _apply_replied_duration(turn.outline.findings, later[0])


def _apply_resolution(turn: OutlinedTurn, reply: OutlinedTurn, reply_words: Words) -> None:
    """Handles [咳嗽]好了吗？好了。 (Has the cough gone? It has.) The cue must be among the reply's first symbols."""
    question, symbols = _ASKS_IF_RESOLVED.search(turn.outline.symbols), reply.outline.symbols
    if question and RESOLVES in symbols[:3] and NO_ANSWER.match(symbols):
        apply_answer(turn.outline.within(*question.span()), reply.outline, 0, reply_words, strictly=True)


def _apply_yes_or_no(turn: OutlinedTurn, run: Run, following: Run, reply_words: Words) -> None:
    """Finds the reply to the questions in `turn`, which is part of `run`, and sets their findings' status from it."""
    asked = [finding for finding in turn.outline.findings if finding.mood == "asked"]
    if not asked:
        return
    questions = [each for each in run if each is turn or _ANY_QUESTION.search(each.outline.symbols)]
    number = next(number for number, each in enumerate(questions) if each is turn)
    # Several questions in a row are answered in order. For the last question, every reply is tried.
    in_order = list(following[number : number + 1]) if len(following) >= len(questions) else []
    for each in in_order + list(following if turn is questions[-1] else ()):
        if apply_answer(asked, each.outline, 0, reply_words, strictly=turn.role == "patient"):
            return


def _asks_how_long(turn: OutlinedTurn) -> bool:
    """Whether a doctor asks "how long?" without naming a finding. That refers to what the patient has just said."""
    if turn.has_findings or turn.role != "doctor":
        return False
    turn.outline.read_several_as_how_many()
    return bool(_ASKS_HOW_LONG.match(turn.outline.symbols))


def _apply_replied_duration(findings: Sequence[Finding], reply: OutlinedTurn) -> None:
    for finding in findings if (duration := read_replied_duration(reply.outline)) else ():
        finding.duration = finding.duration or duration


def _copy_from_other_mentions(
    findings: Sequence[tuple[Finding, Role | None]], name_of: Callable[[Finding], str]
) -> None:
    """Decides the findings that are still open, from statements about the same finding elsewhere in the dialogue.

    An unanswered question takes the status of the next statement, or of the last one if none follows. A doctor's
    mention is present if any statement affirms it. With no statement at all, a doctor's mention is general, unless the
    doctor's question presupposes it.
    """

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
