"""Assessment of the findings in a consultation: their status, subject, history, duration and concept."""

import bisect
import dataclasses
import itertools
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from medner_jax.clinical.durations import days_in
from medner_jax.clinical.knowledge import Role, Rules, findings_among, kind_of_label
from medner_jax.clinical.lasting import link_durations
from medner_jax.clinical.outline import Finding, Outline, cue_words
from medner_jax.clinical.persons import read_subjects
from medner_jax.clinical.replies import OutlinedTurn, read_replies
from medner_jax.clinical.scopes import read_scopes
from medner_jax.clinical.speakers import check_column_roles, check_dialogue_roles
from medner_jax.clinical.symbols import FAMILY_HISTORY, PAST
from medner_jax.config import StatusConfig
from medner_jax.progress import say
from medner_jax.records import ASSESSMENT_KEYS, STATUSES, Document, Entity, copy_as_draft, freeze_draft
from medner_jax.records.consultations import process_documents
from medner_jax.terms.synonyms import Synonyms
from medner_jax.text import comparable

StatusLogProbs = Callable[[int, Entity], Sequence[float] | None]
"""A function from a turn's index and an entity in that turn to a model's log probability of each status."""
LEARNED = "(model)"
"""The cue that is recorded when the model chose the status and the rules disagree."""
STATUS_OF_TYPE = {"PS": "present", "NS": "absent", "US": "uncertain"}
"""Phenonizer's entity types, each of which implies a status."""

# A bonus, in log probability, for the status that the rules chose. The rules see the whole dialogue and the model sees
# only one window, so the rules decide when the model is unsure.
_RULES_VOTE = 1.0
_STATUS_OF_MOOD = {"plain": "present", "affirmed": "present", "denied": "absent"}
_QUESTION = re.compile(r"[?？吗么呢吧]|有[没无]|是否|多久|几[天次]|哪|(\w)不\1")
_DENYING = frozenset("没不无未")
_ONE_TERM = re.compile(r"[^\W和及与或伴并有]{1,5}")
_OWN_DENIAL = re.compile("(.*?)(没有|不再|[没不无未])(.+?)了?")


class Assessor:
    def __init__(self, findings: Collection[str], rules: str | None = None, synonyms: str | None = None) -> None:
        """Assess the entity types in `findings`. `rules` and `synonyms` are the paths of a user's own files."""
        self.rules, self.synonyms = Rules(rules), Synonyms(synonyms)
        self._words = cue_words(self.rules)
        labels = sorted(map(re.escape, self.rules.kinds["turns"]), key=len, reverse=True)
        self._turn_label = re.compile(rf"(?<![问的位好教就中西治院录班任管诊])({'|'.join(labels)})\s?[:：]")
        self._findings = frozenset(findings)
        self.is_finding = self._findings.__contains__
        self._is_opaque = cache(lambda label: kind_of_label(label) in ("drug", "test") and not self.is_finding(label))
        self.fingerprint = zlib.crc32(repr([sorted(findings), self.rules.kinds, self.synonyms.own]).encode())
        self._arguments = (tuple(findings), rules, synonyms)

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle only the arguments. The matchers cannot be pickled, so a worker process builds its own."""
        return Assessor, self._arguments

    def all(self, consultations: Iterable[Sequence[Document]]) -> Iterator[list[Document]]:
        return map(self, consultations)

    def documents(self, documents: Iterable[Document]) -> list[Document]:
        """Assess a mix of single texts and dialogue turns. The turns of different dialogues may be interleaved."""
        return list(process_documents(list(map(self.with_known_speakers, documents)), self.all))

    def with_known_speakers(self, document: Document) -> Document:
        """Check the speakers of a table row that is to be assessed, and raise if it is unclear who wrote its columns.

        The name of a single text column is not saved in the output. So if that name affects the assessment (a
        doctor's column, or a history such as 家族史), it is stored as the document's speaker.
        """
        if not (self._findings and document.columns) or document.speaker is not None:
            return document
        if document.annotated and not self._lacks_status([document]):
            return document
        if len(document.columns) > 1:
            check_column_roles(document.columns, self.rules)
        elif self.rules.role_of(name := document.columns[0].name) == "doctor" or name.endswith("史"):
            return dataclasses.replace(document, speaker=name)
        return document

    def outline(self, text: str, findings: Sequence[Entity]) -> Outline:
        return Outline(text, findings, (), self._words, 0)

    def __call__(self, consultation: Sequence[Document], learned: StatusLogProbs | None = None) -> list[Document]:
        """Assess one text, or the turns of one dialogue in order. Details that an entity already has are kept."""
        return self.many([consultation], [learned])[0]

    def many(
        self,
        consultations: Sequence[Sequence[Document]],
        learned: Sequence[StatusLogProbs | None],
        *,
        checks_speakers: bool = True,
    ) -> list[list[Document]]:
        """Assess several consultations, each of which is one text or the turns of one dialogue in order.

        Each rule runs over all of them before the next rule starts, which keeps it in the processor's caches.
        """
        by_document = [[self._turns(document) for document in documents] for documents in consultations]
        talks = [list(itertools.chain.from_iterable(turns)) for turns in by_document]
        read = [[(turn.outline, turn.role) for turn in turns if turn.has_findings] for turns in talks]
        outlines = list(itertools.chain.from_iterable(read))
        for outline, _ in outlines:
            self._read_inner_negations(outline)
            self._widen_concepts(outline)
        for outline, role in outlines:
            read_scopes(outline, role)
        for outline, _ in outlines:
            link_durations(outline)
        for own in read:
            read_subjects(own)
        for documents, turns, own, log_probs in zip(consultations, talks, read, learned, strict=True):
            if own:
                if len(documents) > 1 and checks_speakers and not log_probs and self._lacks_status(documents):
                    check_dialogue_roles(documents, self.rules)
                for turn in turns:
                    self._read_heading(turn)
                read_replies(turns, self.rules.replies, self._concept_name)
        return [
            [
                self._with_assessments(documents[n], turns, log_probs and partial(log_probs, n))
                for n, turns in enumerate(own)
            ]
            for documents, own, log_probs in zip(consultations, by_document, learned, strict=True)
        ]

    def _with_assessments(
        self,
        document: Document,
        turns: Sequence[OutlinedTurn],
        log_probs_of: Callable[[Entity], Sequence[float] | None] | None,
    ) -> Document:
        assessed = {
            id(entity): self._assess_entity(entity, finding, log_probs_of(entity) if log_probs_of else None)
            for turn in turns
            if turn.has_findings
            for finding in turn.outline.findings
            for entity in finding.entities
        }
        entities = map(assessed.get, map(id, document.entities), document.entities)
        return document.with_entities(entities) if assessed else document

    def _lacks_status(self, documents: Sequence[Document]) -> bool:
        return any(self.is_finding(e.label) and not e.status for document in documents for e in document.entities)

    def _turns(self, document: Document) -> list[OutlinedTurn]:
        findings = [entity for entity in document.entities if entity.label in self._findings]
        opaque = [entity for entity in document.entities if self._is_opaque(entity.label)]
        turns, parts = [], self._split_transcript(document, findings)
        for start, end, speaker, role in parts:
            own, hidden, text = findings, opaque, document.text
            if len(parts) > 1:
                own, hidden = _starting_between(findings, start, end), _starting_between(opaque, start, end)
                text = text[start : max([end, *(entity.end for entity in own)])]
            turns.append(
                OutlinedTurn(speaker, role, bool(own), partial(Outline, text, own, hidden, self._words, start))
            )
        return turns

    def _split_transcript(
        self, document: Document, findings: Sequence[Entity]
    ) -> list[tuple[int, int, object, Role | None]]:
        """Return (start, end, speaker, role) for each turn of a transcript (医生：…患者：…), or for the whole text."""
        text, role = document.text, self.rules.role_of(document.speaker)
        whole: list[tuple[int, int, object, Role | None]] = [(0, len(text), document.speaker, role)]
        if text.count("：") + text.count(":") < 2:
            return whole
        labels = [label for label in self._turn_label.finditer(text) if not _starting_between(findings, *label.span())]
        roles: list = [self.rules.kinds["turns"][label[1]] for label in labels]
        # A form also has such labels, in front of names. So if the doctor comes first, require a question.
        if len(set(roles)) < 2 or (
            roles[0] == "doctor" and not _QUESTION.search(text, labels[0].end(), labels[-1].start())
        ):
            return whole
        starts, ends = [0, *(label.end() for label in labels)], [*(label.start() for label in labels), len(text)]
        return list(zip(starts, ends, [role, *roles], [role, *roles], strict=True))

    def _read_inner_negations(self, outline: Outline) -> None:
        """Mark a finding as denied if its span includes the negation, as when a tagger marks all of 不发烧 or 肚子不胀.

        Without the negation, the span must be a known finding. So 无力 and 没胃口 are not read as denials.
        """
        for finding in outline.findings:
            if _DENYING.isdisjoint(outline.visible[finding.start : finding.end]):
                continue
            denial = _OWN_DENIAL.fullmatch(outline.visible, finding.start, min(finding.end, finding.start + 12))
            if (
                denial
                and not self.synonyms.concept(denial[0])
                and (rest := self.synonyms.concept(denial[1] + denial[3]))
            ):
                finding.mood, finding.cue, finding.concept = "denied", denial[2], rest

    def _widen_concepts(self, outline: Outline) -> None:
        """Use the preceding characters to find a more specific concept.

        Many taggers mark only 疼 in 胸口疼, and only 无力 in 左下肢无力.
        """
        visible, synonyms = outline.visible, self.synonyms
        for finding in outline.findings:
            if finding.concept or not finding.start:
                continue
            start, end = finding.start, finding.end
            if end - start <= 2 and comparable(visible[start - 1 : end]) in synonyms.endings:
                wider = (visible[first:end] for first in range(max(start - 3, 0), start))
                concepts = (synonyms.concept(words) for words in wider if not _OWN_DENIAL.match(words))
                finding.concept = next(filter(None, concepts), None)
            finding.concept = finding.concept or synonyms.narrower_concept(visible, start, end)

    def _enclosing_concept(self, entity: Entity, finding: Finding) -> str | None:
        """Return the concept of the longest term that ends with this entity, as 妊娠期糖尿病 ends with 糖尿病."""
        whole = min((other for other in finding.entities if other.end == entity.end), key=lambda other: other.start)
        is_one_term = _ONE_TERM.fullmatch(whole.text[: entity.start - whole.start])
        return self.synonyms.column(whole.text, whole.concept) if is_one_term else None

    def _read_heading(self, turn: OutlinedTurn) -> None:
        """Apply a column name such as 家族史 (family history) or 既往史 (past history) to the findings in it."""
        if turn.has_findings and isinstance(turn.speaker, str) and turn.speaker.endswith("史"):
            heading = self.outline(turn.speaker, []).symbols
            for finding in turn.outline.findings:
                finding.subject = "family" if FAMILY_HISTORY in heading else finding.subject
                finding.historical |= PAST in heading

    def _concept_name(self, finding: Finding) -> str:
        return finding.concept or self.synonyms.column(finding.entities[0].text)

    def _assess_entity(self, entity: Entity, finding: Finding, log_probs: Sequence[float] | None) -> Entity:
        ruled = _STATUS_OF_MOOD.get(finding.mood, "uncertain")
        learned = None
        # A general statement (高血压可引起头晕) overrides the model.
        if log_probs and not finding.is_explicitly_general:
            votes = {name: own + _RULES_VOTE * (name == ruled) for name, own in zip(STATUSES, log_probs, strict=True)}
            learned = max(votes, key=votes.__getitem__)
        new = copy_as_draft(entity)
        status = new.status = entity.status or STATUS_OF_TYPE.get(entity.label) or learned or ruled
        new.cue = entity.cue or (finding.cue if status == ruled else LEARNED if status == learned else None)
        new.subject = entity.subject or (
            "general" if finding.mood == "general" and not entity.status else finding.subject
        )
        new.duration = entity.duration or (finding.duration if status == "present" else None)
        new.duration_days = entity.duration_days or (days_in(comparable(new.duration)) if new.duration else None)
        fuller = finding.concept if len(finding.entities) == 1 else self._enclosing_concept(entity, finding)
        new.concept = self.synonyms.concept(entity.text, entity.concept or fuller)
        new.historical = entity.historical if entity.historical is not None else finding.historical or None
        return freeze_draft(new)


def assessor_for(documents: Sequence[Document], status: StatusConfig, also: Sequence[str] = ()) -> Assessor:
    """Build an assessor for entities from any source.

    Unless `status` names the findings, they are the known finding types, the types that have a status in `documents`,
    and the types in `also`.
    """
    entities = [entity for document in documents for entity in document.entities]
    labels = sorted({entity.label for entity in entities})
    findings = status.findings_among(labels) or findings_among(
        labels, {*also, *(e.label for e in entities if e.status)}
    )
    if not findings and labels:
        say(f"None of these types is a known finding: {', '.join(labels)}. Name yours with --findings.")
    elif findings:
        say(f"Findings: {', '.join(findings)}.")
    return Assessor(findings, status.rules, status.synonyms)


def without_assessment(document: Document, is_finding: Callable[[str], bool] = lambda _: True) -> Document:
    """Clear the findings' assessment. The concept is kept, because it usually comes from a person."""
    blank: dict[str, Any] = dict.fromkeys(ASSESSMENT_KEYS)
    entities = [
        dataclasses.replace(entity, **blank) if is_finding(entity.label) else entity for entity in document.entities
    ]
    return document.with_entities(entities) if entities else document


def _starting_between(entities: Sequence[Entity], start: int, end: int) -> list[Entity]:
    """Return the entities that start in [start, end). `entities` must be sorted by start."""
    first, after = (bisect.bisect_left(entities, edge, key=lambda entity: entity.start) for edge in (start, end))
    return list(entities[first:after])
