"""Negation by a cue that comes before its findings. `trailing_cues.py` handles the cues that come after them."""

from medner_jax.clinical.outline import Outline, mark_scope, set_mood
from medner_jax.clinical.phrases import FINDING_LIST, LISTS_AFTER_COMMAS
from medner_jax.clinical.symbols import (
    ACTION,
    AFFIRMS,
    BEGINS,
    CAUSES,
    CLAUSE_ENDS,
    COMMA,
    DENIALS,
    DENIES,
    DENIES_FORMALLY,
    DENIES_FURTHER,
    DENIES_NEXT,
    DURATION,
    FAMILY_HISTORY,
    FILLER,
    FINDING,
    HAS,
    INFORMAL_DENIALS,
    IS,
    JOINS,
    LIST_END,
    OR_STILL,
    OTHER_TEXT,
    PAST_AFTER,
    PERSISTS,
    RECURS,
    RHETORICAL,
    any_of,
    either,
    followed_by,
    optional,
    repeated,
    rule,
    sequence,
    skip,
    skip_until,
)

# The wording of clinical notes, which has the widest scope. It continues over commas.
# Example: 无畏寒、明显[发热]，[咳嗽]。 (No chills, marked fever or cough.)
_FORMAL_DENIAL = sequence(
    DENIES_FORMALLY,
    skip(FILLER, HAS, FAMILY_HISTORY),
    # List items that the tagger did not mark, such as 畏寒、.
    repeated(skip(OTHER_TEXT, FILLER, RECURS, PERSISTS, ACTION, BEGINS, PAST_AFTER, LIST_END, at_most=9), JOINS),
    # Modifiers of the first finding, such as 明显.
    skip(OTHER_TEXT, FILLER, RECURS, PERSISTS, ACTION, BEGINS, CAUSES, at_most=9),
    FINDING_LIST,
    LISTS_AFTER_COMMAS,
)

# A few words that may describe a finding in everyday speech. Example: 没有反复[发烧] (no recurring fever)
_EVERYDAY_MODIFIERS = skip(OTHER_TEXT, FILLER, RECURS, PERSISTS, BEGINS, at_most=6)

# Everyday wording. Its scope continues over commas only if the list ends with a word such as 等.
# Example: 没有[头晕]，[恶心]等症状 (no dizziness, nausea or such symptoms)
_EVERYDAY_DENIAL = sequence(
    DENIES,
    skip(FILLER, HAS, IS),
    repeated(_EVERYDAY_MODIFIERS, JOINS),  # List items that the tagger did not mark.
    _EVERYDAY_MODIFIERS,
    FINDING_LIST,
    optional(repeated(COMMA, FINDING_LIST, at_least=1), followed_by(LIST_END)),
)

# A short cue, which must be next to its findings. Example: 不怎么[咳嗽] (does not really cough)
_ADJACENT_DENIAL = sequence(any_of(DENIES_NEXT, DENIES_FURTHER), skip(FILLER, HAS, IS, BEGINS), FINDING_LIST)

# Any of the three. Example: 没有[发烧] (no fever)
DENIAL = rule(either(_FORMAL_DENIAL, _EVERYDAY_DENIAL, _ADJACENT_DENIAL))

# Two findings side by side, where the second starts a new statement and the writer has left out the comma.
# Example: 不[发烧][咳嗽]厉害 (no fever, coughing badly)
_MISSING_COMMA = rule(FINDING, FINDING, followed_by(optional(FILLER), any_of(PERSISTS, AFFIRMS, OR_STILL, DURATION)))

# A denial that a rhetorical phrase cancels. Example: 没有一天不[头痛] (not a day without a headache)
_DOUBLE_NEGATION = rule(
    RHETORICAL,
    skip_until(CLAUSE_ENDS, DENIALS, RHETORICAL, at_most=8),
    any_of(INFORMAL_DENIALS),
    skip(FILLER),
    FINDING_LIST,
)

# If one of these comes just before a formal denial, each clause is a separate statement, so a comma ends the scope.
_SIGNS_OF_SEPARATE_STATEMENTS = (
    FINDING
    + COMMA
    + FINDING
    + COMMA,  # [口苦]，[嗳气]，无[恶寒]，[便溏] (bitter taste, belching, no chills, diarrhoea)
    OTHER_TEXT,  # 结膜无[充血]，[晶状体混浊] (conjunctiva not congested, lens cloudy)
)


def mark_denials(outline: Outline) -> None:
    symbols = outline.symbols
    for scope in DENIAL.finditer(symbols):
        start, end = scope.span()
        if symbols[start] != DENIES_FORMALLY:
            if _MISSING_COMMA.match(symbols, end - 2):
                end -= 1
        elif symbols.endswith(_SIGNS_OF_SEPARATE_STATEMENTS, 0, start) and COMMA in scope[0]:
            end = symbols.index(COMMA, start)
        set_mood(outline.within(start, end), "denied", outline.word(start))
    for scope in _DOUBLE_NEGATION.finditer(symbols) if RHETORICAL in symbols else ():
        mark_scope(outline, scope, "affirmed")
