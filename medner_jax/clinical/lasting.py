"""Links each duration to the findings that it describes. `durations.py` finds the durations in the text."""

from medner_jax.clinical.outline import Outline
from medner_jax.clinical.phrases import CLAUSE, CLAUSE_END
from medner_jax.clinical.symbols import (
    ACTION,
    AFFIRMS,
    ALL,
    BEGINS,
    COMMA,
    CONTRAST,
    DAYS_AGO,
    DURATION,
    DURATIONS,
    FILLER,
    FINDING,
    HAS,
    IS,
    NOW,
    OTHER_TEXT,
    PAST,
    RECENT_DURATION,
    RECURS,
    YEARS_AGO,
    any_of,
    either,
    named,
    rule,
    sequence,
    skip,
    skip_until,
)

# The duration of an action, which belongs to no finding. Example: 吃了三天 (took it for three days)
_ACTION_DURATION = sequence(ACTION, skip_until(FINDING, DURATIONS, ACTION), any_of(DURATIONS))

# Any duration. The group is set only if it is not an action's. Example: [咳嗽]三天 (a cough for three days)
_DURATION = rule(either(_ACTION_DURATION, named("duration", any_of(DURATIONS))))

# A quick check for whether a clause needs to be read. Example: 有点[咳嗽] (a slight cough)
_FINDING_OR_DURATION = rule(any_of(FINDING, DURATIONS))

# A clause that is a duration and little else. Example: 已经有一周了。 (It has been a week.)
_DURATION_ONLY_CLAUSE = rule(
    skip(FILLER, HAS, RECURS, AFFIRMS, NOW, IS, ALL, at_most=6),
    any_of(DURATIONS),
    skip(FILLER, BEGINS, OTHER_TEXT, at_most=3),
    CLAUSE_END,
)

# After one of these, an earlier duration no longer applies: [咳嗽]3天，今天[发烧] (a cough for 3 days, a fever today).
_TIME_SHIFTS = NOW + CONTRAST + DAYS_AGO + YEARS_AGO + PAST + ACTION


def link_durations(outline: Outline) -> None:
    """Gives each finding the first of these that exists.

    1. A duration in the finding's own clause.
    2. A duration that makes up the next clause.
    3. The latest earlier duration in the sentence, unless the text has moved on to another time.
    """
    symbols = outline.symbols
    if DURATION not in symbols and RECENT_DURATION not in symbols:
        return
    carried = None
    for clause in CLAUSE.finditer(symbols):
        if carried is None and not _FINDING_OR_DURATION.search(clause[0]):
            continue
        findings = outline.within(*clause.span())
        own = [found.start() for found in _DURATION.finditer(symbols, *clause.span()) if found["duration"]]
        if any(shift in clause[0] for shift in _TIME_SHIFTS):
            carried = None
        if findings and not own and clause[0][-1] == COMMA and _DURATION_ONLY_CLAUSE.match(symbols, clause.end()):
            own = [_find_next_duration(symbols, clause.end())]
        # Durations may follow their findings ([咳嗽]5天[发热]1天) or lead them (5天[咳嗽]1天[发热]).
        leading, index = bool(own and findings and own[0] < findings[0].place), 0
        for finding in findings:
            while index + 1 < len(own) and own[index + leading] < finding.place:
                index += 1
            place = own[index] if own else carried
            finding.duration = None if place is None else outline.word(place)
        if own and (findings or _DURATION_ONLY_CLAUSE.match(symbols, clause.start())):
            carried = own[-1]
        if clause[0][-1] != COMMA:
            carried = None


def read_replied_duration(reply: Outline) -> str | None:
    """Returns the duration if the reply's first clause is a duration and little else."""
    return reply.word(_find_next_duration(reply.symbols, 0)) if _DURATION_ONLY_CLAUSE.match(reply.symbols) else None


def _find_next_duration(symbols: str, start: int) -> int:
    return next(place for place in range(start, len(symbols)) if symbols[place] in DURATIONS)
