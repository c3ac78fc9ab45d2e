"""Applies the rules that work within one turn, and defines those for hedges, questions and conditions.

The rules run in the order of `read_scopes`, and a later rule overrides an earlier one. Every pattern either consumes
what it scans or has a bounded length, so the time is linear in the length of the text. `symbols.py` explains the
symbols and the examples.
"""

import bisect
import re

from medner_jax.clinical.denials import DENIAL, mark_denials
from medner_jax.clinical.general_statements import mark_advice_to_groups, mark_doctors_statements, mark_generalisations
from medner_jax.clinical.history import mark_history
from medner_jax.clinical.knowledge import Role
from medner_jax.clinical.outline import Mood, Outline, mark_scope, set_mood
from medner_jax.clinical.phrases import FINDING_LIST, LISTS_AFTER_COMMAS
from medner_jax.clinical.symbols import (
    ADVISES,
    ASKS,
    ASKS_AFTER,
    ASKS_HOW,
    CAUSES,
    CLAUSE_ENDS,
    COMMA,
    CONDITION,
    CONTRAST,
    COUNSELS,
    FILLER,
    GENERALISES,
    HEDGES,
    IS,
    LIST_END,
    NOW,
    OR_STILL,
    OTHER_TEXT,
    PAST_AFTER,
    PEOPLE,
    PERSISTS,
    RECURS,
    VACCINE_OR_TEST,
    any_of,
    named,
    not_followed_by,
    optional,
    rule,
    skip,
    skip_until,
)
from medner_jax.clinical.trailing_cues import LIST_THEN_CUE, mark_trailing_cues

_MOOD_OF_LEADING_CUE: dict[str, Mood] = {HEDGES: "hedged", ASKS: "asked", ADVISES: "general"}
_LEADING_CUES = "".join(_MOOD_OF_LEADING_CUE)

# A hedge, question or piece of advice, and the rest of its clause. The scope stops before the effect of a cause.
# Example: 可能是[感冒]引起的[咳嗽] (the cough may be caused by a cold: only the cold is uncertain)
_LEADING_CUE_SCOPE = rule(
    any_of(_LEADING_CUES),
    skip(FILLER, IS, RECURS, CAUSES, PEOPLE),  # Directly after the cue, none of these ends the scope.
    skip_until(CLAUSE_ENDS, CONTRAST, CAUSES, _LEADING_CUES, RECURS, ASKS_HOW),
    LISTS_AFTER_COMMAS,
)

# The words before one option of a choice. Example: 是普通[感冒]吗 (is it a common cold?)
_OPTION_MODIFIERS = skip(OTHER_TEXT, FILLER, at_most=4)

# A question that offers a choice. Example: 是[感冒]还是[鼻炎] (is it a cold or rhinitis?)
_CHOICE_QUESTION = rule(
    IS,
    _OPTION_MODIFIERS,
    FINDING_LIST,
    skip(FILLER, CAUSES, ASKS_AFTER),
    optional(COMMA),
    named("cue", OR_STILL),
    _OPTION_MODIFIERS,
    optional(FINDING_LIST),
)

# One clause of a condition. Example: 如果[发烧]怎么办 (what to do if there is a fever: it stops at 怎么办)
_CONDITION_CLAUSE = skip_until(CLAUSE_ENDS, CONTRAST, NOW, CONDITION, ASKS_HOW)

# A condition covers its own clause and up to two more. It stops at a clause that starts with a person.
# Example: 如果[发烧]，[呕吐]，请复诊 (if there is fever or vomiting, please come back)
_CONDITION_SCOPE = rule(
    CONDITION, _CONDITION_CLAUSE, f"(?:{COMMA}{not_followed_by(any_of(PEOPLE))}{_CONDITION_CLAUSE}){{0,2}}"
)

# The words that may close a denied list. Example: 无[头痛]等不适 (no headache or such discomfort)
_CLOSING_PHRASE = rule(optional(skip(FILLER, PAST_AFTER), LIST_END))

# The next two patterns match the text itself, not its symbols.
# An A-not-A question, but not a denial said twice, such as 不痛不痛. Example: [咳]不咳 (do you cough or not?)
_A_NOT_A_QUESTION = re.compile(r"(?<![不没])([^\W不没]{1,3})[不没]\1")
# A check to run before it, which is quicker because it starts at 不 or 没. Example: 发没[发烧] (any fever or not?)
_POSSIBLE_A_NOT_A = re.compile(r"[不没](?:(?<=(.).)\1|(?<=(..).)\2|(?<=(...).)\3)")


def read_scopes(outline: Outline, role: Role | None) -> None:
    """Sets each finding's mood, cue and `historical`."""
    if role == "doctor":
        outline.read_several_as_how_many()
    symbols = outline.symbols
    mark_denials(outline)
    mark_trailing_cues(outline, role)
    for scope in _LEADING_CUE_SCOPE.finditer(symbols):
        mark_scope(outline, scope, _MOOD_OF_LEADING_CUE[scope[0][0]])
    for choice in _CHOICE_QUESTION.finditer(symbols) if OR_STILL in symbols else ():
        set_mood(outline.within(*choice.span()), "asked", outline.word(choice.start("cue")))
    if COUNSELS in symbols:
        mark_advice_to_groups(outline)
    if _POSSIBLE_A_NOT_A.search(outline.visible):
        _mark_a_not_a_questions(outline)
    for scope in _CONDITION_SCOPE.finditer(symbols) if CONDITION in symbols else ():
        # In 如果[咳嗽]加重 (if the cough gets worse) the cough is present. Only the worsening is hypothetical.
        hypothetical = [finding for finding in outline.within(*scope.span()) if symbols[finding.place + 1] != PERSISTS]
        set_mood(hypothetical, "supposed", outline.word(scope.start()))
    if GENERALISES in symbols:
        mark_generalisations(outline)
    for finding in outline.findings:
        if symbols[finding.place + 1] == VACCINE_OR_TEST:  # [乙肝]疫苗 (hepatitis B vaccine)
            finding.mood, finding.cue = "general", outline.word(finding.place + 1)
        finding.is_explicitly_general = finding.mood == "general"
    if role == "doctor":
        mark_doctors_statements(outline)
    mark_history(outline)


def negated_chunks(outline: Outline) -> list[tuple[int, int]]:
    """Returns the start and end, in symbols, of each denial with its cue, its list and any closing phrase."""
    symbols = outline.symbols
    chunks = [(scope.start(), _CLOSING_PHRASE.match(symbols, scope.end()).end()) for scope in DENIAL.finditer(symbols)]  # type: ignore[union-attr]
    trailing = (found for found in LIST_THEN_CUE.finditer(symbols) if found.lastgroup in ("gone", "denied"))
    return sorted(chunks + [(found.start("list"), found.end(str(found.lastgroup))) for found in trailing])


def _mark_a_not_a_questions(outline: Outline) -> None:
    """Marks each finding that overlaps such a question, as in [头痛]不痛 (does your head hurt or not?)."""
    starts = [finding.start for finding in outline.findings]
    for question in _A_NOT_A_QUESTION.finditer(outline.visible):
        first, after = bisect.bisect(starts, question.start()), bisect.bisect_left(starts, question.end())
        touched = [finding for finding in outline.findings[max(first - 1, 0) : after] if finding.end > question.start()]
        for finding in touched:
            finding.mood, finding.cue = "asked", outline.written(*question.span())
