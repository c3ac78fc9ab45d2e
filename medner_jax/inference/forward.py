"""A Model's forward pass over whole texts: cut them into windows, tag those, and join the spans again."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from medner_jax.clinical.knowledge import Rules
from medner_jax.clinical.speakers import find_doctors_turns
from medner_jax.encoding.packing import Piece
from medner_jax.encoding.passages import Passage
from medner_jax.encoding.tokens import Tokens
from medner_jax.encoding.windows import Window, join_windows
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.inference.predictor import Predictor, RowTagger
from medner_jax.inference.stages import TaggedConsultation
from medner_jax.model.model import Model
from medner_jax.records import Entity, Span
from medner_jax.records.consultations import Consultation
from medner_jax.runtime.memory import explaining_memory

LESS_MEMORY = "Lower --batch-size."


class _TaggedTokens(NamedTuple):
    """What the network found in one turn."""

    tokens: Tokens
    spans: list[Span]
    votes: Float[np.ndarray, "tokens 3"] | None
    """Each token's log probability of each status, if the model has learned them."""


class ModelForward:
    def __init__(self, model: Model, network: RowTagger, rules: Rules) -> None:
        """Set up the forward pass. `rules` identify the doctor's turns, for a model that reads dialogues."""
        # Only the network needs the weights, and only scoring needs the training texts.
        self.model = dataclasses.replace(model, params={}, training_texts=TrainingTexts())
        self.network, self.rules = network, rules
        self._encoder, self._predictor = model.row_encoder(), Predictor(self.model, network)
        self.fingerprint = f"{model.checksum}-{network.rounding}"
        self.tokens_per_call, self.nests = self._predictor.tokens_per_call, model.config.model.nests

    def compile_all(self) -> None:
        self._predictor.compile_all()

    def start(self, consultations: Sequence[Consultation]) -> Callable[[], list[TaggedConsultation]]:
        by_doctor = partial(find_doctors_turns, rules=self.rules)
        passages = [passage for turns in consultations for passage in self._encoder.passages(turns, by_doctor)]
        windows = [passage.windows(self.model.config.model.max_length) for passage in passages]
        # A window's context is tagged too, because an entity may cross a cut.
        pieces = [
            Piece(passage.tokens, window.start, window.start, window.end, window.end)
            for passage, own in zip(passages, windows, strict=True)
            for window in own
        ]
        with explaining_memory(LESS_MEMORY):
            wait = self._predictor.start(pieces)

        def finish() -> list[TaggedConsultation]:
            with explaining_memory(LESS_MEMORY):
                spans, votes = map(iter, wait())
            pairs = zip(passages, windows, strict=True)
            found = (turn for passage, own in pairs for turn in self._join_windows(passage, own, spans, votes))
            return [self._as_consultation(turns, [next(found) for _ in turns]) for turns in consultations]

        return finish

    def _join_windows(
        self, passage: Passage, windows: Sequence[Window], spans: Iterator[list[Span]], votes: Iterator[Any]
    ) -> Iterator[_TaggedTokens]:
        """Merge a passage's windows, and yield each turn's results.

        Consumes one `spans` and `votes` item per window.
        """
        found = passage.by_turn(join_windows(windows, [next(spans) for _ in windows], nested=self.nests))
        own = ((window, next(votes)) for window in windows)
        cores = [vote[w.core_start - w.start : w.core_end - w.start] for w, vote in own if vote is not None]
        joined = np.concatenate(cores) if cores else None
        for tokens, start, own_spans in zip(passage.turns, passage.starts, found, strict=True):
            yield _TaggedTokens(tokens, own_spans, None if joined is None else joined[start:])

    def _as_consultation(self, given: Consultation, found: Sequence[_TaggedTokens]) -> TaggedConsultation:
        turns = [
            document.with_entities(tokens.entities(spans, self.model.labels), by_machine=True)
            for document, (tokens, spans, _) in zip(given, found, strict=True)
        ]
        return TaggedConsultation(
            turns, given, partial(self._status_log_probs, found) if self.model.status_labels else None
        )

    def _status_log_probs(self, found: Sequence[_TaggedTokens], turn: int, entity: Entity) -> list[float] | None:
        """Return each status's log probability, averaged over the entity's tokens.

        The entity may be one the model missed.
        """
        tokens, _, votes = found[turn]
        spans = tokens.spans([entity], {entity.label: 0}) if entity.label in self.model.status_labels else []
        return votes[spans[0].start : spans[0].end].mean(0).tolist() if spans and votes is not None else None
