"""Separates statements about the patient from medical knowledge and advice, which are about no particular person."""

from medner_jax.clinical.outline import Outline, mark_scope, set_mood
from medner_jax.clinical.phrases import (
    CLAUSE,
    FINDING_LIST,
    LISTS_AFTER_COMMAS,
    NOT_AFTER_FINDING,
    SENTENCE,
    YES_NO_QUESTION,
)
from medner_jax.clinical.symbols import (
    ACTION,
    AFFIRMS,
    ASKS_HOW,
    ASKS_HOW_MUCH,
    CHILD,
    CLAUSE_ENDS,
    COMMA,
    CONTRAST,
    COUNSELS,
    DENIALS,
    DIAGNOSES,
    FILLER,
    FINDING,
    GENERALISES,
    HAS,
    IS,
    JOINS,
    NOW,
    OTHER_TEXT,
    PATIENT,
    PEOPLE,
    SENTENCE_ENDS,
    any_of,
    either,
    named,
    none_of,
    not_preceded_by,
    optional,
    rule,
    sequence,
    skip,
    skip_until,
)

# A clause that goes on to list the signs of a disease.
# Example: 会导致[贫血]，表现为[乏力] (causes anaemia, seen as fatigue)
_LISTED_SIGNS = sequence(COMMA, FILLER, IS, FINDING_LIST)

# A generalising cue and the rest of its clause. Example: [贫血]可引起[头晕] (anaemia can cause dizziness)
_GENERALISATION = rule(
    GENERALISES, skip_until(CLAUSE_ENDS, CONTRAST, GENERALISES), LISTS_AFTER_COMMAS, optional(_LISTED_SIGNS)
)

# Everyone who has a disease, named at the start of a clause. Example: 老年[糖尿病]患者 (elderly patients with diabetes)
_PATIENT_GROUP = sequence(
    not_preceded_by(none_of(CLAUSE_ENDS)),
    any_of(OTHER_TEXT, FINDING, JOINS, FILLER) + "{0,8}",  # Not possessive: it must leave the last finding.
    FINDING,
    optional(FILLER),
    PATIENT,
)

# Advice to such a group, to the end of the sentence. Example: [痛风]患者应该少喝酒 (people with gout should drink less)
_ADVICE_TO_GROUP = rule(
    _PATIENT_GROUP, skip_until(CLAUSE_ENDS, COUNSELS, at_most=6), named("cue", COUNSELS), skip_until(SENTENCE_ENDS)
)

# A mention of one particular person. Example: 我的[贫血] (my anaemia)
_PARTICULAR_PERSON = rule(NOT_AFTER_FINDING, any_of(PEOPLE))

# "You have" or "the child is". Example: 孩子现在有[肺炎] (the child now has pneumonia)
_PATIENT_HAS = sequence(NOT_AFTER_FINDING, any_of(PATIENT, CHILD), skip(FILLER, AFFIRMS, NOW), any_of(HAS, IS))

# A doctor states what the patient has. Example: 诊断为急性[胃炎] (diagnosed with acute gastritis)
_DIAGNOSIS = rule(
    either(DIAGNOSES, _PATIENT_HAS),
    skip_until(CLAUSE_ENDS, FINDING, DIAGNOSES, PATIENT, CHILD, at_most=6),
    FINDING_LIST,
)

# A denial that is the condition of a doctor's advice. Example: 不[发烧]了就停药 (stop the drug once there is no fever)
_DENIAL_AS_CONDITION = rule(any_of(DENIALS), skip(FILLER), FINDING_LIST, skip(FILLER), ACTION)

_FINDING_THEN_PATIENT = FINDING + PATIENT  # [哮喘]患者 (patients with asthma)
_LONGEST_REMARK = 60  # In characters. A longer turn by a doctor is read as an explanation.


def mark_advice_to_groups(outline: Outline) -> None:
    for advice in _ADVICE_TO_GROUP.finditer(outline.symbols):
        set_mood(outline.within(*advice.span()), "general", outline.word(advice.start("cue")))


def mark_generalisations(outline: Outline) -> None:
    """The cue applies to the findings on both sides of it, unless the clause is about a particular person."""
    symbols = outline.symbols
    for clause in CLAUSE.finditer(symbols):
        if (cue := symbols.find(GENERALISES, *clause.span())) < 0:
            continue
        scope = _GENERALISATION.match(symbols, cue)
        assert scope
        if not _PARTICULAR_PERSON.search(symbols, clause.start(), cue):
            set_mood(outline.within(clause.start(), scope.end()), "general", outline.word(cue))
        elif YES_NO_QUESTION.search(clause[0]):
            # In 我的[高血压]会导致[中风]吗 (can my hypertension cause a stroke?) only the stroke is general.
            mark_scope(outline, scope, "general")


def mark_doctors_statements(outline: Outline) -> None:
    """Marks a doctor's diagnoses as affirmed, and a doctor's advice as general.

    A finding that stays "plain" is decided later by `replies.py`, from what the patient says about it.
    """
    symbols = outline.symbols
    for scope in _DIAGNOSIS.finditer(symbols):
        plain = (finding for finding in outline.within(*scope.span()) if finding.mood == "plain")
        set_mood(plain, "affirmed", outline.word(scope.start()))
    for scope in _DENIAL_AS_CONDITION.finditer(symbols):
        mark_scope(outline, scope, "general")
    is_explanation = len(outline.visible) > _LONGEST_REMARK
    for sentence in SENTENCE.finditer(symbols):
        said = sentence[0]
        counsel = outline.word(sentence.start() + said.index(COUNSELS)) if COUNSELS in said else None
        is_impersonal = _FINDING_THEN_PATIENT in said or (is_explanation and not _PARTICULAR_PERSON.search(said))
        asks = bool(YES_NO_QUESTION.search(said) or ASKS_HOW_MUCH in said) and ASKS_HOW not in said
        for finding in outline.within(*sentence.span()):
            if finding.mood == "supposed" or is_impersonal:
                finding.mood = "general"
            elif counsel and finding.mood in ("plain", "denied"):
                finding.mood, finding.cue = "general", counsel
            finding.is_presumed = asks
