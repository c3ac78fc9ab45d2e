"""Whose each finding is. The patient is the person consulted about, who may be the writer, a child or a parent."""

import re
from collections import Counter
from collections.abc import Sequence

from medner_jax.clinical.knowledge import Role
from medner_jax.clinical.outline import Outline
from medner_jax.clinical.scopes import SENTENCE

_PATIENT, _SELF, _CHILD, _FAMILY, _OTHERS, _SAME = "123456"
_SOMEONE_ELSE = re.compile("[345Y]")
_NAMES = re.compile(r"(?<![Ff])1|[23456]")
_TURNS = re.compile(r"(?<![Ff])1|[23456FY;?]")  # 高血压患者 names nobody.
_AS_HISTORY = re.compile(r"[45][flpA]*+[yGI][^F,;?45]{0,4}+F[Fjfh]*+")
_STATED = ("plain", "affirmed", "denied")
_SOMEONE_ELSES = ("其", "患者", "患儿")


def read_subjects(turns: Sequence[tuple[Outline, Role | None]]) -> None:
    """Sets the `subject` of a consultation's findings: None for the patient's, else family or other."""
    if not any(_SOMEONE_ELSE.search(outline.symbols) for outline, _ in turns):
        return
    for outline, role in turns:
        _name_persons(outline, role)
    patient = _patient(turns)
    for outline, role in turns:
        for finding in outline.findings:
            person = finding.person
            is_relative = person[:1] in ("Y", _FAMILY, _OTHERS)
            is_patient = person in ("", _PATIENT, patient) or (
                not is_relative and (patient == _PATIENT or role == "doctor")
            )
            finding.subject = None if is_patient else "other" if person[0] == _OTHERS else "family"


def _name_persons(outline: Outline, role: Role | None) -> None:
    symbols, findings = outline.symbols, iter(outline.findings)
    person = third = theirs = ""
    for found in _TURNS.finditer(symbols):
        symbol = found[0]
        if symbol == "F":
            finding = next(findings)
            finding.person, finding.is_family_history = person, person == "Y" or (person != "" and person == theirs)
        elif symbol == "Y":
            person = symbol
        elif symbol in ";?":
            person = ""
        elif person == "Y" and symbol not in (_PATIENT, _SELF):
            continue
        elif symbol in (_FAMILY, _OTHERS):
            word = outline.visible[slice(*outline.span(found.start()))]
            person = third = symbol + _relation(word)
            theirs = person if word.startswith(_SOMEONE_ELSES) else theirs
            person = "" if symbols[found.end()] == "E" else person  # 母亲代诉
        elif symbol == _CHILD:
            person = third = symbol
        elif not (symbol == _SELF and role == "doctor"):
            person = third if symbol == _SAME else symbol
    for scope in _AS_HISTORY.finditer(symbols):
        for finding in outline.within(*scope.span()):
            finding.is_family_history = True
    if "I" in symbols:
        for sentence in SENTENCE.finditer(symbols):
            for finding in outline.within(*sentence.span()) if "I" in sentence[0] else ():
                finding.is_family_history |= finding.person[:1] == _FAMILY


def _relation(word: str) -> str:
    """The same for 我妈, 妈妈 and 母亲."""
    word = word.removesuffix("亲").replace("母", "妈").replace("父", "爸")
    return word[-1]


def _patient(turns: Sequence[tuple[Outline, Role | None]]) -> str:
    """Whoever is called the patient; else a child whom only the doctor names; else whoever has most findings that are
    not family history. A tie goes to the writer or the child, whichever is named more, or first.
    """
    outlines = [outline for outline, role in turns if role != "doctor"]
    current = [f for o in outlines for f in o.findings if not f.is_family_history and f.mood in _STATED]
    symbols = "".join(outline.symbols for outline in outlines)
    first = _NAMES.search(symbols)
    # A finding with no name beside it is the child's if the child was named first, and else the writer's. After a
    # relative has been named, it could be anyone's.
    unnamed = _CHILD if first and first[0] == _CHILD else "" if first and "F" not in symbols[: first.start()] else _SELF
    # But a title, or a closing question, repeats what someone was said to have.
    named = [f for o in outlines for f in o.findings if f.person not in ("", "Y")]
    owners = {} if "I" in symbols else {finding.entities[0].text[:2]: finding.person for finding in reversed(named)}
    votes = Counter(f.person or owners.get(f.entities[0].text[:2], unnamed) for f in current)
    del votes[""]
    if votes[_PATIENT]:
        return _PATIENT
    if not first and any(_CHILD in outline.symbols for outline, _ in turns):
        return _CHILD
    if votes:
        return max(
            votes, key=lambda who: (votes[who], who in (_SELF, _CHILD), symbols.count(who[0]), -symbols.find(who[0]))
        )
    # 我妈有高血压，能吃阿司匹林吗 asks about her. With 遗传, or with no question, she is family history.
    asks = any(mark in symbols for mark in "?qQWU") and not any(mark in symbols for mark in "IY")
    return named[0].person if named and asks else _CHILD if _CHILD in symbols else _SELF
