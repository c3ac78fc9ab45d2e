"""Decides who has each finding.

The patient is the person that the consultation is about. That may be the writer, a child or a relative.

A person is stored as a string that starts with their symbol. For RELATIVE and NON_RELATIVE, one more character tells
different people apart, such as 妈 (mother) and 爸 (father). The empty string means that nobody is named.
"""

from collections import Counter
from collections.abc import Sequence

from medner_jax.clinical.knowledge import Role
from medner_jax.clinical.outline import Outline
from medner_jax.clinical.phrases import NOT_AFTER_FINDING, SENTENCE
from medner_jax.clinical.symbols import (
    AFFIRMS,
    ALL,
    CHILD,
    CLAUSE_ENDS,
    DIAGNOSES,
    FAMILY_HISTORY,
    FILLER,
    FINDING,
    HAS,
    INFORMS,
    INHERITED,
    JOINS,
    NON_RELATIVE,
    PAST,
    PAST_AFTER,
    PATIENT,
    PEOPLE,
    QUESTIONS,
    RELATIVE,
    SAME_PERSON,
    SELF,
    SENTENCE_ENDS,
    any_of,
    either,
    rule,
    skip,
    skip_until,
)

# Without one of these, every finding is the patient's. Example: 我爸有[哮喘] (my father has asthma)
_SOMEONE_ELSE = rule(any_of(CHILD, RELATIVE, NON_RELATIVE, FAMILY_HISTORY))

# The patient, but not a group of patients. Example: 患者[头痛] (the patient has a headache)
_THE_PATIENT = NOT_AFTER_FINDING + PATIENT
_PEOPLE_EXCEPT_PATIENT = PEOPLE.replace(PATIENT, "")

# A mention of a person. Example: 宝宝[发烧] (the baby has a fever)
_PERSON = rule(either(_THE_PATIENT, any_of(_PEOPLE_EXCEPT_PATIENT)))

# The symbols that `_assign_persons` acts on.
# Example: 我[头痛]。家族史：[哮喘] (I have a headache. Family history: asthma)
_PERSON_OR_FINDING_OR_END = rule(
    either(_THE_PATIENT, any_of(_PEOPLE_EXCEPT_PATIENT, FINDING, FAMILY_HISTORY, SENTENCE_ENDS))
)

# Someone else "has" a disease, which is the usual wording of a family history.
# Example: 父母都有[高血压]、[糖尿病] (both parents have hypertension and diabetes)
_SOMEONE_ELSE_HAS = rule(
    any_of(RELATIVE, NON_RELATIVE),
    skip(FILLER, ALL, PAST, AFFIRMS),
    any_of(HAS, DIAGNOSES, INHERITED),
    skip_until(FINDING, CLAUSE_ENDS, RELATIVE, NON_RELATIVE, at_most=4),
    FINDING,
    skip(FINDING, JOINS, FILLER, PAST_AFTER),
)

_THIRD_PARTIES = (RELATIVE, NON_RELATIVE)
_THIRD_PARTIES_OR_FAMILY = (*_THIRD_PARTIES, FAMILY_HISTORY)
_PATIENT_OR_SELF = (PATIENT, SELF)
_PATIENT_OR_UNNAMED = (PATIENT, "")
_FAMILY_OR_UNNAMED = (FAMILY_HISTORY, "")
_USUAL_PATIENTS = (SELF, CHILD)
_SIGNS_OF_FAMILY_HISTORY = INHERITED + FAMILY_HISTORY
_STATED_MOODS = ("plain", "affirmed", "denied")
_PATIENTS_POSSESSIVES = ("其", "患者", "患儿")  # 患者母亲 (the patient's mother) cannot be the patient.


def read_subjects(turns: Sequence[tuple[Outline, Role | None]]) -> None:
    """Sets the `subject` of a consultation's findings: None for the patient's, otherwise "family" or "other"."""
    if not any(_SOMEONE_ELSE.search(outline.symbols) for outline, _ in turns):
        return
    for outline, role in turns:
        _assign_persons(outline, role)
    patient = _choose_patient(turns)
    for outline, role in turns:
        for finding in outline.findings:
            person = finding.person
            is_third_party = person[:1] in _THIRD_PARTIES_OR_FAMILY
            is_patient = (
                person in _PATIENT_OR_UNNAMED
                or person == patient
                or (not is_third_party and (patient == PATIENT or role == "doctor"))
            )
            finding.subject = None if is_patient else "other" if person[0] == NON_RELATIVE else "family"


def _assign_persons(outline: Outline, role: Role | None) -> None:
    """Gives each finding the person last named in its sentence, and marks the findings that are family history."""
    symbols, findings = outline.symbols, iter(outline.findings)
    person = antecedent = patients_relative = ""  # The antecedent is the person that "he" or "she" refers to.
    for found in _PERSON_OR_FINDING_OR_END.finditer(symbols):
        symbol = found[0]
        if symbol == FINDING:
            finding = next(findings)
            finding.person = person
            finding.is_family_history = person == FAMILY_HISTORY or (person != "" and person == patients_relative)
        elif symbol == FAMILY_HISTORY:
            person = symbol
        elif symbol in SENTENCE_ENDS:
            person = ""
        elif person == FAMILY_HISTORY and symbol not in _PATIENT_OR_SELF:
            continue
        elif symbol in _THIRD_PARTIES:
            word = outline.visible[slice(*outline.span(found.start()))]
            person = antecedent = symbol + _normalise_relation(word)
            patients_relative = person if word.startswith(_PATIENTS_POSSESSIVES) else patients_relative
            # In 母亲代诉 (the mother reports) the findings that follow are not the mother's.
            person = "" if symbols[found.end()] == INFORMS else person
        elif symbol == CHILD:
            person = antecedent = symbol
        elif not (symbol == SELF and role == "doctor"):
            person = antecedent if symbol == SAME_PERSON else symbol
    for scope in _SOMEONE_ELSE_HAS.finditer(symbols):
        for finding in outline.within(*scope.span()):
            finding.is_family_history = True
    if INHERITED in symbols:
        for sentence in SENTENCE.finditer(symbols):
            for finding in outline.within(*sentence.span()) if INHERITED in sentence[0] else ():
                finding.is_family_history |= finding.person[:1] == RELATIVE


def _normalise_relation(word: str) -> str:
    """Returns one character for a relation. 我妈, 妈妈 and 母亲 all mean "mother", and all give 妈."""
    word = word.removesuffix("亲").replace("母", "妈").replace("父", "爸")
    return word[-1]


def _choose_patient(turns: Sequence[tuple[Outline, Role | None]]) -> str:
    """Returns the person that the consultation is about, who is the first of these that exists.

    1. Someone who has a finding and is called the patient.
    2. A child that the doctor mentions, if the other speakers name nobody.
    3. The person with the most findings that are not family history. In a tie, the writer and the child come first,
       then the person who is named more often, then the one who is named earlier.
    4. The first person with a finding, if the text asks a question that is not about family history.
    5. The child if there is one, and otherwise the writer.
    """
    outlines = [outline for outline, role in turns if role != "doctor"]
    current = [f for o in outlines for f in o.findings if not f.is_family_history and f.mood in _STATED_MOODS]
    symbols = "".join(outline.symbols for outline in outlines)
    first = _PERSON.search(symbols)
    # Some findings have no person in their sentence. They count for the child if the child is named first. If the text
    # names someone else before any finding, they count for nobody. Otherwise they count for the writer.
    if first and first[0] == CHILD:
        default_owner = CHILD
    elif first and FINDING not in symbols[: first.start()]:
        default_owner = ""
    else:
        default_owner = SELF
    # But a title or a closing question often repeats a finding. It counts for the person who has it elsewhere.
    owned = [f for o in outlines for f in o.findings if f.person not in _FAMILY_OR_UNNAMED]
    owners = {} if INHERITED in symbols else {f.entities[0].text[:2]: f.person for f in reversed(owned)}
    votes = Counter(f.person or owners.get(f.entities[0].text[:2], default_owner) for f in current)
    del votes[""]
    if votes[PATIENT]:
        return PATIENT
    if not first and any(CHILD in outline.symbols for outline, _ in turns):
        return CHILD
    if votes:
        return max(
            votes, key=lambda who: (votes[who], who in _USUAL_PATIENTS, symbols.count(who[0]), -symbols.find(who[0]))
        )
    # 我妈有[高血压]，能吃阿司匹林吗 (my mother has hypertension, can she take aspirin?) is about the mother. Without a
    # question, or with a word such as 遗传 (hereditary), her hypertension is family history.
    asks = any(mark in symbols for mark in QUESTIONS) and not any(mark in symbols for mark in _SIGNS_OF_FAMILY_HISTORY)
    return owned[0].person if owned and asks else CHILD if CHILD in symbols else SELF
