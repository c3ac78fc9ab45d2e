"""Reads one reply as a yes or a no, and applies it to the findings that were asked about."""

from collections.abc import Sequence

from medner_jax.clinical.knowledge import Words
from medner_jax.clinical.outline import Finding, Outline
from medner_jax.clinical.phrases import CLAUSE_END
from medner_jax.clinical.symbols import (
    ACTION,
    AFFIRMS,
    ALL,
    ASKS_AFTER,
    CHILD,
    COMMA,
    DENIALS,
    FILLER,
    FINDING,
    FULL_STOP,
    HAS,
    HEDGES,
    INFORMAL_DENIALS,
    INFORMS,
    IS,
    NOT_A_CUE,
    NOW,
    OR_STILL,
    OTHER_TEXT,
    PATIENT,
    PERSISTS,
    RECURS,
    RESOLVES,
    SAME_PERSON,
    SELF,
    any_of,
    named,
    optional,
    repeated,
    rule,
    skip,
)

# The end of a clause that is not a question. Example: 没有。 (No.)
_STATEMENT_END = any_of(COMMA, FULL_STOP)

# A few words that may come before a no. Example: 宝宝现在还没有 (the baby has none so far)
_WORDS_BEFORE_NO = skip(
    OTHER_TEXT, FILLER, NOW, ALL, AFFIRMS, OR_STILL, RECURS, HEDGES, INFORMS, PATIENT, SELF, CHILD, SAME_PERSON,
    at_most=5,
)  # fmt: skip

# A no, which may be said up to three times. Example: 目前没有没有。 (No, not at present.)
NO_ANSWER = rule(
    _WORDS_BEFORE_NO,
    repeated(any_of(DENIALS, RESOLVES), skip(FILLER, HAS, IS, at_most=4), at_least=1, at_most=3),
    any_of(COMMA, FULL_STOP, AFFIRMS, ASKS_AFTER),
)

# A short clause with no marked finding, which may repeat a word of the question.
# Example: 不烧了。 (Not hot any more: an answer to 发烧吗.)
_ECHO_ANSWER = rule(
    skip(OTHER_TEXT, FILLER, NOW, ALL, AFFIRMS, RECURS, PERSISTS, CHILD, at_most=5),
    optional(named("no", any_of(INFORMAL_DENIALS), any_of(OTHER_TEXT, FILLER, INFORMAL_DENIALS) + "{1,5}+")),
    _STATEMENT_END,
)

# An answer that gives only the degree, and so means yes. Example: 不严重。 (It is not bad.)
_DEGREE_ANSWER = rule(
    skip(FILLER, NOW, ALL, at_most=3), any_of(PERSISTS, AFFIRMS, OR_STILL), skip(FILLER, at_most=4), _STATEMENT_END
)

# Shows that a clause is more than a plain yes. Example: 有时间再量 (I will measure it when I have time)
_MORE_THAN_YES = rule(any_of(FINDING, DENIALS, NOT_A_CUE, ACTION))

# Finds where the first clause of a reply ends. Example: 有，两天了 (yes, for two days)
_CLAUSE_BREAK = rule(CLAUSE_END)

_LONGEST_YES_WORD = 6  # In characters.
_LONGEST_YES_CLAUSE = 12  # In symbols.


def apply_answer(asked: Sequence[Finding], reply: Outline, place: int, replies: Words, *, strictly: bool) -> bool:
    """Reads the reply from the symbol at `place`. If it is a yes or a no, updates `asked` and returns True.

    With `strictly`, a yes counts only if it is a whole clause, and only the first clause is read.
    """
    symbols, start = reply.symbols, reply.span(place)[0]
    if no := NO_ANSWER.match(symbols, place):
        return _settle(asked, reply.written(start, reply.span(no.end() - 2)[1]), denied=True)
    if (echo := _ECHO_ANSWER.match(symbols, place)) and len(echo[0]) > 1:
        # The answer is about the findings that contain its last character: 特别怕 (very much) answers [怕冷]吗.
        words = reply.written(start, reply.span(echo.end() - 2)[1])
        said = words.rstrip("了的啊呀")[-1:] if echo["no"] or len(words) <= 3 else ""
        if echoed := [finding for finding in asked if said and said in finding.entities[0].text]:
            return _settle(echoed, words, denied=bool(echo["no"]))
    opening = next(iter(replies.find(reply.visible[start : start + _LONGEST_YES_WORD])), None)
    kind, length = (replies.kinds[opening[0]], opening[2]) if opening and opening[1] == 0 else (None, 0)
    clause = _CLAUSE_BREAK.split(symbols[place : place + _LONGEST_YES_CLAUSE])[0]
    after = place + len(clause)
    # In 嗯，没有 (mm, no) the first clause only acknowledges the question, and the second answers it.
    goes_on = kind in ("heard", "agrees") and not (strictly or place) and symbols.startswith(COMMA, after)
    if goes_on and after + 1 < len(symbols) and apply_answer(asked, reply, after + 1, replies, strictly=False):
        return True
    # A yes must be all of its clause, or nearly all.
    if _MORE_THAN_YES.search(clause) or clause.count(OTHER_TEXT) > max(length, 1) or (strictly and len(clause) > 2):
        return False
    if kind == "yes_to_all" or (kind in ("yes", "agrees") and len(asked) == 1):
        # After 没有[发烧]吧 (no fever, right?), 对 (right) denies the fever, but 有 (there is) affirms it.
        agrees = reply.written(start, start + length)
        return _settle(asked, agrees, denied=asked[0].asked_in_the_negative and "有" not in agrees)
    if len(asked) == 1 and (degree := _DEGREE_ANSWER.match(symbols, place)):
        return _settle(asked, reply.written(start, reply.span(degree.end() - 2)[1]), denied=False)
    return False


def _settle(findings: Sequence[Finding], cue: str, *, denied: bool) -> bool:
    """Denies or affirms the findings, and returns whether there were any."""
    for finding in findings:
        finding.mood, finding.cue = "denied" if denied else "affirmed", cue
    return bool(findings)
