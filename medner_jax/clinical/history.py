"""Marks the findings that belong to the past."""

from medner_jax.clinical.outline import Outline
from medner_jax.clinical.phrases import FINDING_LIST
from medner_jax.clinical.symbols import (
    AFFIRMS,
    BEGINS,
    CLAUSE_ENDS,
    COMMA,
    CONTRAST,
    DAYS_AGO,
    FILLER,
    LIST_END,
    NOW,
    OR_STILL,
    PAST,
    PAST_AFTER,
    PERSISTS,
    RECENT_DURATION,
    SELF,
    SENTENCE_ENDS,
    YEARS_AGO,
    any_of,
    either,
    named,
    optional,
    rule,
    sequence,
    skip,
    skip_until,
)

_PAST_TIMES = PAST + YEARS_AGO
_RECENT_TIMES = NOW + RECENT_DURATION + DAYS_AGO

# The past time is only when the finding began, so it may still be present.
# Example: 去年开始[失眠] (sleepless since last year)
_ONSET = sequence(optional(COMMA), named("began", BEGINS))

# A past time and its scope. The scope ends with the sentence, or at a word that suggests a return to the present.
# Example: 小时候得过[哮喘]，[湿疹] (had asthma and eczema as a child)
_PAST_SCOPE = rule(
    any_of(_PAST_TIMES),
    skip_until(CLAUSE_ENDS, _RECENT_TIMES, _PAST_TIMES, BEGINS),
    either(_ONSET, skip_until(SENTENCE_ENDS, _RECENT_TIMES, _PAST_TIMES, BEGINS, AFFIRMS, OR_STILL, CONTRAST, SELF)),
)

# A list followed by "history". That word is optional so that each list is scanned only once.
# Example: [肝炎]、[结核]等病史 (a history of hepatitis, tuberculosis and so on)
_LIST_THEN_HISTORY = rule(FINDING_LIST, optional(skip(FILLER, LIST_END), named("history", PAST_AFTER)))


def mark_history(outline: Outline) -> None:
    symbols = outline.symbols
    scopes = [scope for scope in _PAST_SCOPE.finditer(symbols) if not scope["began"]]
    if PAST_AFTER in symbols:
        scopes += [scope for scope in _LIST_THEN_HISTORY.finditer(symbols) if scope["history"]]
    for scope in scopes:
        for finding in outline.within(*scope.span()):
            # A finding that persists is current.
            # Example: 曾在外院就诊，[咳嗽]未见好转 (was seen elsewhere, the cough is no better)
            finding.historical = symbols[finding.place + 1] != PERSISTS
