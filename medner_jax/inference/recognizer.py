"""The object that users call: a forward pass, followed by a list of stages. This module does not import JAX."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.inference.stages import Stage, StatusStage, TaggedConsultation
from medner_jax.model.provenance import Provenance
from medner_jax.records import MAX_TEXT_LENGTH, Document
from medner_jax.records.consultations import Consultation, process_documents

AnyStage = TypeVar("AnyStage")

_CALLS_PER_CHUNK = 16  # Windows are packed one chunk at a time, and only a chunk's last call has unused rows.


class Forward(Protocol):
    """Runs a model over texts of any length."""

    @property
    def fingerprint(self) -> str:
        """A string that changes when the weights or the precision change."""

    @property
    def tokens_per_call(self) -> int: ...

    @property
    def nests(self) -> bool:
        """Whether its entities may overlap."""

    def start(self, consultations: Sequence[Consultation]) -> Callable[[], list[TaggedConsultation]]:
        """Start the work, and return a function that waits for the result."""

    def compile_all(self) -> None:
        """Compile every program now, so that no later call has to wait."""


@dataclass(frozen=True, repr=False, eq=False)
class Recognizer:
    """Finds entities in texts of any length, and assesses the findings. `medner_jax.load` makes one."""

    forward: Forward
    stages: tuple[Stage, ...]
    labels: tuple[str, ...]
    findings: tuple[str, ...]
    """The types that get a status."""
    provenance: Provenance
    training_texts: TrainingTexts

    @property
    def fingerprint(self) -> str:
        """A string that changes whenever the results could change."""
        return "-".join([self.forward.fingerprint, *(stage.fingerprint for stage in self.stages)])

    def find_stage(self, kind: type[AnyStage]) -> AnyStage | None:
        return next((stage for stage in self.stages if isinstance(stage, kind)), None)

    def with_stages(self, stages: Iterable[Stage]) -> "Recognizer":
        """Return a Recognizer with these stages, which shares this one's weights and compiled programs."""
        return dataclasses.replace(self, stages=tuple(stages))

    def __call__(self, text: str | Document) -> Document:
        if isinstance(text, Document) and text.columns:
            return next(self.pipe([text]))
        return self.run_stages(self.forward.start([[_as_document(text, 1)]])())[0][0]

    def pipe(self, texts: Iterable[str | Document]) -> Iterator[Document]:
        """Yield one Document for each text, lazily and in order. Any entities that a Document had are replaced.

        Documents with the same `dialogue` are read together. They must be adjacent, unless `texts` is a list.
        """
        return process_documents(self._check_texts(texts), self.predict_consultations)

    def assess(self, documents: Iterable[Document]) -> Iterator[Document]:
        """Yield each Document with its own entities, after assessing the findings among them.

        Dialogues are grouped as in `pipe`.
        """
        return process_documents(self._check_texts(documents), self._assess_consultations)

    def predict_consultations(self, consultations: Iterable[Consultation]) -> Iterator[Consultation]:
        return itertools.chain.from_iterable(map(self.run_stages, self.run_forward(consultations)))

    def run_forward(self, consultations: Iterable[Consultation]) -> Iterator[list[TaggedConsultation]]:
        """Yield a batch for each chunk. The devices work on the next chunk while the caller handles this one."""
        finish: Callable[[], list[TaggedConsultation]] = list
        for chunk in self.chunks(consultations):
            previous, finish = finish, self.forward.start(chunk)
            yield previous()
        yield finish()

    def run_stages(self, batch: list[TaggedConsultation]) -> list[Consultation]:
        for stage in self.stages:
            batch = stage(batch)
        return [tagged.turns for tagged in batch]

    def chunks(self, consultations: Iterable[Consultation]) -> Iterator[list[Consultation]]:
        """Group the consultations into chunks, each large enough to fill several calls of the network."""
        chunk, size, enough = [], 0, _CALLS_PER_CHUNK * self.forward.tokens_per_call
        for consultation in consultations:
            chunk.append(consultation)
            size += sum(len(document.text) + 2 for document in consultation)
            if size >= enough:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def check_speakers(self, documents: Iterable[Document]) -> Iterable[Document]:
        """Pass the documents on.

        If findings are assessed, raise for a row where it is unclear who wrote each column.
        """
        status = self.find_stage(StatusStage)
        return map(status.assessor.with_known_speakers, documents) if status else documents

    def _assess_consultations(self, consultations: Iterable[Consultation]) -> Iterator[Consultation]:
        status = self.find_stage(StatusStage)
        if not (status and status.is_learned):
            yield from status.assessor.all(consultations) if status else consultations
            return
        for batch in self.run_forward(consultations):
            yield from (tagged.turns for tagged in status([tagged.with_turns(tagged.given) for tagged in batch]))

    def _check_texts(self, texts: Iterable[str | Document]) -> Iterable[Document]:
        """Validate the texts and convert them to Documents.

        A list that holds Documents stays a list, because dialogues may be interleaved only in a list.
        """
        if isinstance(texts, str | Document):
            raise MednerError("pipe takes many texts. For one, call the recognizer itself.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # Iterating would give only the names.
            raise MednerError("pipe takes texts, not a mapping or a table. Give its values, or one column.")
        documents = self.check_speakers(map(_as_document, texts, itertools.count(1)))
        may_interleave = isinstance(texts, Sequence) and any(isinstance(text, Document) for text in texts)
        return list(documents) if may_interleave else documents


def _as_document(text: str | Document, number: int) -> Document:
    if not isinstance(text, str | Document):
        raise MednerError(f"Text {number} is of type {type(text).__name__}, not a string or a Document.")
    document = Document(text) if isinstance(text, str) else text
    if len(document.text) > MAX_TEXT_LENGTH:
        raise MednerError(f"Text {number} is longer than {MAX_TEXT_LENGTH:,} characters. Split it.")
    return document
