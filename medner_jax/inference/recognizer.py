"""The object that users call."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from medner_jax.clinical.assessor import Assessor, without_assessment
from medner_jax.clinical.knowledge import findings_among
from medner_jax.config import FormulationName, Precision, StatusConfig
from medner_jax.encoding.packing import Piece
from medner_jax.encoding.passages import Passage
from medner_jax.encoding.tokens import Tokens
from medner_jax.encoding.windows import Window, join_windows
from medner_jax.errors import MednerError
from medner_jax.inference.network import Network, usual_rows
from medner_jax.inference.predictor import Forward, Predictor
from medner_jax.model.model import Model
from medner_jax.nn.tagger import Params
from medner_jax.progress import say
from medner_jax.records import MAX_TEXT_LENGTH, Document, Entity, Span
from medner_jax.records.consultations import (
    group_consultations,
    join_columns,
    process_documents,
    restore_order,
    split_columns,
)
from medner_jax.runtime.compiler import choose_formulation, use_compilation_cache
from medner_jax.runtime.memory import explaining_memory
from medner_jax.terms.lexicon import Lexicon

_CALLS_PER_CHUNK = 16  # Windows are packed a chunk at a time, and only its last call has spare rows.
LESS_MEMORY = "Lower --batch-size."

Amendment = Callable[[Document, Sequence[Entity]], list[Entity]]
"""From a text as it was given and the network's entities, to the entities that are assessed."""


class _Turn(NamedTuple):
    """What the network made of one text."""

    document: Document
    tokens: Tokens
    spans: list[Span]
    votes: Float[np.ndarray, "tokens 3"] | None


_Chunk = list[list[_Turn]]
"""The turns of some consultations."""


class Recognizer:
    """Finds entities in texts of any length, and assesses the findings. `medner_jax.load` makes one."""

    def __init__(
        self,
        model: Model,
        *,
        precision: Precision = "auto",
        formulation: FormulationName = "auto",
        batch_size: int | None = None,
        devices: Sequence[Any] | None = None,
        status: StatusConfig | None = None,
        dictionary: Lexicon | None = None,
        min_score: float | None = None,
        network: Forward | None = None,
    ) -> None:
        """A `network` that exists already takes the place of the precision, formulation, batch size and devices."""
        self.has_own_min_score = min_score is not None
        """False if it is the model's."""
        highest = model.calibration(np.ones(1)).item() if model.calibration else 1
        if min_score is not None and highest < min_score <= 1 and not dictionary:
            raise MednerError(
                f"This model's calibrated scores never pass {math.floor(1000 * highest) / 1000}, so a minimum score "
                f"of {min_score} would leave out every entity. Choose a lower one."
            )
        min_score = model.config.model.min_score if min_score is None else min_score
        if not 0 <= min_score <= 1:
            raise MednerError(f"The minimum score must be from 0 to 1, not {min_score}.")
        if batch_size is not None and batch_size < 1:
            raise MednerError(f"The batch size must be at least 1, not {batch_size}.")
        status = status or StatusConfig()
        if status.source == "learned" and not model.status_labels:
            raise MednerError("This model has not learned statuses, since its training data had none. Use the rules.")
        self.dictionary, self.min_score, self._status = dictionary, min_score, status
        added = [label for label in dictionary.labels if label not in model.labels] if dictionary else []
        if added:
            say(f"The dictionary has types that the model lacks: {', '.join(added)}.")
        self.labels = (*model.labels, *added)
        self.findings = status.findings_among(self.labels) or (*model.findings, *findings_among(added))
        self.assessor = Assessor(() if status.source == "none" else self.findings, status.rules, status.synonyms)
        self.status_source = model.about.get("status", "rules") if status.source == "auto" else status.source
        """rules, learned or none."""
        # The weights live on the devices alone.
        self.model = dataclasses.replace(model, params={})
        if network is None:
            use_compilation_cache()
            devices = devices or jax.local_devices()
            form = choose_formulation(precision, formulation, devices[0])
            network = Network(self.model, form, batch_size or usual_rows(devices[0], model), devices)
        self.network, self.predictor = network, Predictor(self.model, network)
        self.chunk_characters = _CALLS_PER_CHUNK * self.predictor.tokens_per_call
        self.use(model.params)

    @property
    def fingerprint(self) -> str:
        """Differs if the weights, precision, rules, minimum score or dictionary do."""
        parts = [self.model.checksum, self.network.rounding, self.status_source, self.assessor.fingerprint]
        return "-".join(map(str, [*parts, self.min_score, self.dictionary and self.dictionary.fingerprint]))

    @property
    def options(self) -> dict[str, Any]:
        """What another Recognizer of this model needs to give the same entities."""
        return {
            "status": self._status,
            "dictionary": self.dictionary,
            "min_score": self.min_score if self.has_own_min_score else None,
        }

    def use(self, params: Params) -> None:
        """Swaps the weights and keeps the compiled programs, as training does for each dev score."""
        self.network.use(params)

    def __call__(self, text: str | Document) -> Document:
        if isinstance(text, Document) and text.columns:
            return next(self.pipe([text]))
        return self._predicted(self._start([[_as_document(text, 1)]])())[0][0]

    def pipe(self, texts: Iterable[str | Document]) -> Iterator[Document]:
        """One Document for each text, lazily and in order. Entities that a Document had are replaced.

        Documents with the same `dialogue` are read together. Unless they come in a list, they must be adjacent.
        """
        return process_documents(self._documents(texts), self.predict_consultations)

    def assess(self, documents: Iterable[Document]) -> Iterator[Document]:
        """The same, but the Documents keep their own entities, and the findings among them are assessed."""
        return process_documents(self._documents(documents), self.assess_consultations)

    def predict_consultations(
        self, consultations: Iterable[list[Document]], amend: Amendment | None = None, assessor: Assessor | None = None
    ) -> Iterator[list[Document]]:
        return (each for chunk in self._read(consultations) for each in self._predicted(chunk, amend, assessor))

    def assess_consultations(self, consultations: Iterable[list[Document]]) -> Iterator[list[Document]]:
        if self.status_source != "learned":
            return self.assessor.all(consultations)
        return (
            each
            for chunk in self._read(consultations)
            for each in self._assessed([[turn.document for turn in turns] for turns in chunk], chunk)
        )

    def on_gold(self, gold: Sequence[Document]) -> Iterator[tuple[Document, Document]]:
        """For each text, its prediction and its gold spans assessed afresh. The network is given only the texts."""

        def pairs(consultations: Iterable[list[Document]]) -> Iterator[tuple[Document, Document]]:
            ahead, behind = itertools.tee(consultations)
            for chunk in self._read(map(split_columns, ahead)):
                spans = [[without_assessment(turn.document) for turn in turns] for turns in chunk]
                for predicted, assessed in zip(self._predicted(chunk), self._assessed(spans, chunk), strict=True):
                    rows = next(behind)
                    yield from zip(join_columns(rows, predicted), join_columns(rows, assessed), strict=True)

        consultations, order = group_consultations(self._documents(gold))
        return restore_order(pairs(consultations), order)

    def _documents(self, texts: Iterable[str | Document]) -> Iterable[Document]:
        """A list stays a list if it has Documents, since only there may dialogues interleave."""
        if isinstance(texts, str | Document):
            raise MednerError("pipe takes many texts. For one, call the recognizer itself.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # Iterating would give only the names.
            raise MednerError("pipe takes texts, not a mapping or a table. Give its values, or one column.")
        documents = map(self.assessor.with_known_speakers, map(_as_document, texts, itertools.count(1)))
        may_interleave = isinstance(texts, Sequence) and any(isinstance(text, Document) for text in texts)
        return list(documents) if may_interleave else documents

    def _predicted(
        self, chunk: _Chunk, amend: Amendment | None = None, assessor: Assessor | None = None
    ) -> list[list[Document]]:
        amend = amend or self._with_dictionary
        found = [
            [
                document.with_entities(amend(document, tokens.entities(spans, self.labels)), by_machine=True)
                for document, tokens, spans, _ in turns
            ]
            for turns in chunk
        ]
        assessed = self._assessed(found, chunk, assessor)
        if not self.min_score:
            return assessed
        # Unsure entities go last, since one may be the link by which a cue reaches the rest of a list.
        return [[d.with_entities(filter(self._is_sure, d.entities)) for d in documents] for documents in assessed]

    def _is_sure(self, entity: Entity) -> bool:
        return entity.score is None or entity.source == "dictionary" or entity.score >= self.min_score

    def _with_dictionary(self, document: Document, entities: Sequence[Entity]) -> list[Entity]:
        nests = self.model.config.model.nests
        return self.dictionary.amended(document.text, entities, nested=nests) if self.dictionary else list(entities)

    def _assessed(
        self, consultations: Sequence[Sequence[Document]], chunk: _Chunk, assessor: Assessor | None = None
    ) -> list[list[Document]]:
        if self.status_source == "none" and not assessor:
            return list(map(list, consultations))
        is_learned = self.status_source == "learned"
        learned = [partial(self._learned_status, turns) if is_learned else None for turns in chunk]
        return (assessor or self.assessor).many(consultations, learned)

    def _learned_status(self, turns: Sequence[_Turn], number: int, entity: Entity) -> list[float] | None:
        _, tokens, _, votes = turns[number]
        spans = tokens.spans([entity], {entity.label: 0}) if entity.label in self.model.status_labels else []
        return votes[spans[0].start : spans[0].end].mean(0).tolist() if spans and votes is not None else None

    def _read(self, consultations: Iterable[list[Document]]) -> Iterator[_Chunk]:
        """The devices work on each chunk while the one before is unpacked, assessed and written."""
        finish: Callable[[], _Chunk] = list
        for chunk in self.chunks(consultations):
            previous, finish = finish, self._start(chunk)
            yield previous()
        yield finish()

    def chunks(self, consultations: Iterable[list[Document]]) -> Iterator[list[list[Document]]]:
        """Lists of consultations that fill several calls of the network."""
        chunk, size = [], 0
        for consultation in consultations:
            chunk.append(consultation)
            size += sum(len(document.text) + 2 for document in consultation)
            if size >= self.chunk_characters:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def _start(self, consultations: Sequence[list[Document]]) -> Callable[[], _Chunk]:
        model = self.model
        passages = [each for turns in consultations for each in model.passages(turns, self.assessor.rules)]
        windows = [passage.windows(model.config.model.max_length) for passage in passages]
        # Context is tagged too: an entity may cross a cut, and only the tags can tell.
        pieces = [
            Piece(passage.tokens, window.start, window.start, window.end, window.end)
            for passage, own in zip(passages, windows, strict=True)
            for window in own
        ]
        with explaining_memory(LESS_MEMORY):
            wait = self.predictor.start(pieces)

        def finish() -> _Chunk:
            with explaining_memory(LESS_MEMORY):
                spans, votes = map(iter, wait())
            nests = model.config.model.nests
            read = (
                turn for both in zip(passages, windows, strict=True) for turn in _joined(*both, spans, votes, nests)
            )
            return [[_Turn(document, *next(read)) for document in turns] for turns in consultations]

        return finish


def _joined(
    passage: Passage, windows: Sequence[Window], spans: Iterator[list[Span]], votes: Iterator[Any], nests: bool
) -> Iterator[tuple[Tokens, list[Span], Any]]:
    """Each turn's share of what was found in the next `spans` and `votes`, one of each for each window."""
    found = passage.by_turn(join_windows(windows, [next(spans) for _ in windows], nested=nests))
    own = ((window, next(votes)) for window in windows)
    cores = [vote[w.core_start - w.start : w.core_end - w.start] for w, vote in own if vote is not None]
    joined = np.concatenate(cores) if cores else None
    for tokens, start, own_spans in zip(passage.turns, passage.starts, found, strict=True):
        yield tokens, own_spans, None if joined is None else joined[start:]


def _as_document(text: str | Document, number: int) -> Document:
    if not isinstance(text, str | Document):
        raise MednerError(f"Text {number} is of type {type(text).__name__}, not a string or a Document.")
    document = Document(text) if isinstance(text, str) else text
    if len(document.text) > MAX_TEXT_LENGTH:
        raise MednerError(f"Text {number} is longer than {MAX_TEXT_LENGTH:,} characters. Split it.")
    return document
