"""Cues that come after their findings and deny them, hedge them or ask about them."""

from medner_jax.clinical.knowledge import Role
from medner_jax.clinical.outline import Outline, set_mood
from medner_jax.clinical.phrases import CLAUSE_END, FINDING_LIST
from medner_jax.clinical.symbols import (
    ACTION,
    AFFIRMS,
    ALL,
    ASKS,
    ASKS_AFTER,
    ASKS_HOW,
    ASKS_HOW_MUCH,
    CAUSES,
    CLAUSE_ENDS,
    COMMA,
    DAYS_AGO,
    DENIALS,
    DENIES,
    DENIES_NEXT,
    DURATION,
    FILLER,
    FINDING,
    FULL_STOP,
    HAS,
    HEDGES,
    INFORMAL_DENIALS,
    IS,
    LIST_END,
    NOW,
    PAST_AFTER,
    QUESTION_MARK,
    RECURS,
    RESOLVES,
    YES_NO_QUESTIONS,
    any_of,
    either,
    followed_by,
    named,
    not_followed_by,
    optional,
    repeated,
    rule,
    sequence,
    skip,
    skip_until,
)

# The finding has gone, and this is not a question such as 退了吗 (has it gone?).
# Example: [头痛]已经消失 (the headache has gone)
_THEN_RESOLVED = sequence(
    skip(FILLER, NOW, DURATION, DAYS_AGO, AFFIRMS, ALL, IS),
    named("gone", RESOLVES),
    not_followed_by(skip(FILLER), any_of(ASKS_AFTER, INFORMAL_DENIALS, QUESTION_MARK)),
)

# A denial that ends the clause. Example: [腹泻]也没有。 (No diarrhoea either.)
_THEN_DENIED = sequence(
    skip(FILLER, NOW, LIST_END, AFFIRMS, ALL, PAST_AFTER, HAS),
    named("denied", any_of(DENIALS)),
    skip(FILLER, HAS),
    followed_by(CLAUSE_END),
)

# A hedge that ends the clause. Example: [肺炎]待排。 (Pneumonia is yet to be ruled out.)
_THEN_HEDGED = sequence(
    skip(FILLER, LIST_END, PAST_AFTER, IS), named("hedged", HEDGES), skip(FILLER, IS), followed_by(CLAUSE_END)
)

# A question word that ends the clause. Example: [头晕]有没有？ (Any dizziness?)
_FINAL_QUESTION_WORD = sequence(ASKS, skip(FILLER, HAS), followed_by(CLAUSE_END))

# A question about the finding itself. Example: [头晕]吗 (are you dizzy?)
_THEN_ASKED = sequence(
    skip(FILLER, LIST_END, PAST_AFTER, HAS, IS, CAUSES, AFFIRMS, ALL),
    named("asked", either(any_of(ASKS_AFTER, QUESTION_MARK), _FINAL_QUESTION_WORD)),
)

# The next clause says only that the finding has gone. Example: 前天[头痛]，现在没有了。 (A headache before, none now.)
_RESOLVED_IN_NEXT_CLAUSE = sequence(
    skip_until(FINDING, CLAUSE_ENDS, at_most=8),
    COMMA,
    either(
        sequence(skip(FILLER), NOW, skip(FILLER, ALL), named("since", any_of(RESOLVES, DENIES))),
        sequence(skip(FILLER, ALL), named("ended", RESOLVES)),
    ),
    skip(FILLER),
    followed_by(any_of(COMMA, FULL_STOP)),
)

# Lists that come before the last comma. The cue applies to them only in some cases.
# Example: [头痛]，[恶心]都没有 (neither headache nor nausea)
_EARLIER_LISTS = repeated(FINDING_LIST, skip(FILLER), COMMA, followed_by(FINDING))

# A list and its cue. The match's `lastgroup` names the kind of cue, or is "list" if there is none. The cue is optional
# so that each list is scanned only once. Example: [头痛]、[恶心]都好了 (the headache and nausea have both gone)
LIST_THEN_CUE = rule(
    named("earlier", _EARLIER_LISTS),
    named("list", FINDING_LIST),
    optional(either(either(_THEN_RESOLVED, _THEN_DENIED), _THEN_HEDGED, _THEN_ASKED, _RESOLVED_IN_NEXT_CLAUSE)),
)

# A quick check for whether `LIST_THEN_CUE` can find any cue. Example: [头痛]好了 (the headache has gone)
_POSSIBLE_CUE = rule(any_of(RESOLVES, DENIALS, HEDGES, YES_NO_QUESTIONS))

_QUESTION_LOOKBACK = 12  # How many symbols before a list are searched for the start of its question.


def mark_trailing_cues(outline: Outline, role: Role | None) -> None:
    symbols = outline.symbols
    for found in LIST_THEN_CUE.finditer(symbols) if _POSSIBLE_CUE.search(symbols) else ():
        kind = found.lastgroup
        if kind in ("list", None):
            continue
        cue, start = found.start(kind), found.start("list")
        # 发烧没有 means "no fever" from a patient, but "any fever?" from a doctor.
        denial_asks = kind == "denied" and (
            role == "doctor" or symbols[found.end()] == QUESTION_MARK or _is_question_particle(symbols, cue)
        )
        if kind == "asked" or denial_asks:
            before = symbols[max(start - _QUESTION_LOOKBACK, 0) : start]
            clause = before.rpartition(COMMA)[2].rpartition(FULL_STOP)[2].rpartition(QUESTION_MARK)[2]
            if role != "doctor" and _presupposes_finding(clause, symbols[cue]):
                continue
            # A doctor asks about all the lists. So does a question that starts with 是 (is it).
            covers_earlier = role == "doctor" or symbols[max(found.start() - 1, 0)] == IS
            set_mood(outline.within(found.start() if covers_earlier else start, cue), "asked", outline.word(cue))
        else:
            # 都 or 均 (all) refers to several findings. In [发烧]，[咳嗽]都没有 it must include 发烧.
            # In [咽干]，[声嘶]、[咽痛]均已消失 the last list has two findings already, so 咽干 is left out.
            covers_earlier = ALL in symbols[found.end("list") : cue] and found["list"] == FINDING
            first = found.start() if covers_earlier else start
            set_mood(outline.within(first, cue), "hedged" if kind == "hedged" else "denied", outline.word(cue))


def _is_question_particle(symbols: str, place: int) -> bool:
    """A lone 不 or 没 after a finding makes a question, whoever says it: [发烧]不 (any fever?)."""
    return symbols[place] == DENIES_NEXT and symbols[place - 1] == FINDING and symbols[place + 1] in CLAUSE_ENDS


def _presupposes_finding(before: str, cue: str) -> bool:
    """Whether a question assumes that the finding is present. `before` is its clause, up to the finding.

    Examples: 如何缓解[头痛]？ (how to ease a headache?), 能治[头痛]吗 (can it treat a headache?) and
    总是[头晕]？ (always dizzy?).
    """
    return (
        ASKS_HOW in before
        or ASKS_HOW_MUCH in before
        or before.endswith(ACTION)
        or (cue == QUESTION_MARK and RECURS in before)
    )
