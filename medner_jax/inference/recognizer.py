"""The object that users call."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax

from medner_jax.config import Precision
from medner_jax.documents import MAX_TEXT_LENGTH, Document
from medner_jax.encoding.packing import Piece
from medner_jax.encoding.windows import join_windows, split_windows
from medner_jax.errors import MednerError
from medner_jax.inference.predictor import Predictor, usual_rows
from medner_jax.nn.tagger import Params
from medner_jax.runtime import explaining_memory, product_dtype, use_compilation_cache
from medner_jax.weights.model import Model

_CALLS_PER_CHUNK = 16  # Windows are packed a chunk at a time, and only its last call has spare rows.


class Recognizer:
    """Finds entities in texts of any length. `medner_jax.load` makes one."""

    def __init__(
        self,
        model: Model,
        *,
        precision: Precision = "auto",
        batch_size: int | None = None,
        devices: Sequence[Any] | None = None,
    ) -> None:
        if batch_size is not None and batch_size < 1:
            raise MednerError(f"The batch size must be at least 1, not {batch_size}.")
        use_compilation_cache()
        devices = devices or jax.local_devices()
        # The weights live on the devices alone.
        self.model = dataclasses.replace(model, params={})
        self.dtype = product_dtype(precision, devices[0])
        rows = batch_size or usual_rows(devices[0])
        self.predictor = Predictor(self.model, self.dtype, rows, devices)
        self.use(model.params)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def use(self, params: Params) -> None:
        """Swaps the weights and keeps the compiled programs, as training does for each dev score."""
        self.predictor.use(params)

    def __call__(self, text: str | Document) -> Document:
        return self._tag([_as_document(text, 1)])[0]

    def pipe(self, texts: Iterable[str | Document]) -> Iterator[Document]:
        """One Document for each text, lazily and in order. Entities that a Document had are replaced."""
        if isinstance(texts, str | Document):
            raise MednerError("pipe takes many texts. For one, call the recognizer itself.")
        return itertools.chain.from_iterable(map(self._tag, self._chunks(texts)))

    def _chunks(self, texts: Iterable[str | Document]) -> Iterator[list[Document]]:
        chunk, size = [], 0
        for number, text in enumerate(texts, start=1):
            chunk.append(_as_document(text, number))
            size += len(chunk[-1].text) + 2
            if size >= _CALLS_PER_CHUNK * self.predictor.tokens_per_call:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def _tag(self, documents: Sequence[Document]) -> list[Document]:
        texts = [self.model.tokenize(document.text) for document in documents]
        windows = [split_windows(tokens.characters, self.model.config.model.max_length) for tokens in texts]
        # Context is tagged too: an entity may cross a cut, and only the tags can tell.
        pieces = [
            Piece(tokens, window.start, window.start, window.end, window.end)
            for tokens, own in zip(texts, windows, strict=True)
            for window in own
        ]
        with explaining_memory("Lower --batch-size."):
            found = iter(self.predictor(pieces))
        return [
            dataclasses.replace(
                document,
                entities=tokens.entities(join_windows(own, [next(found) for _ in own]), self.labels),
                annotated=True,
            )
            for document, tokens, own in zip(documents, texts, windows, strict=True)
        ]


def _as_document(text: str | Document, number: int) -> Document:
    if not isinstance(text, str | Document):
        raise MednerError(f"Text {number} is of type {type(text).__name__}, not a string or a Document.")
    document = Document(text) if isinstance(text, str) else text
    if len(document.text) > MAX_TEXT_LENGTH:
        raise MednerError(f"Text {number} is longer than {MAX_TEXT_LENGTH:,} characters. Split it.")
    return document
