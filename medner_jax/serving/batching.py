"""Dynamic batching: the texts of many requests are predicted together, so that the device's batches are full."""

import asyncio
import collections
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from medner_jax.inference import Recognizer
from medner_jax.records import Document, independent_units

_CALLS_PER_BATCH = 8


@dataclass
class _Request:
    documents: list[Document]
    """The request's documents. Each is replaced by its prediction when that is ready."""
    unread: collections.deque[list[int]]
    """The document indices of each consultation that is still to be predicted. A dialogue never spans two requests."""
    answer: asyncio.Future[list[Document]]


class Batcher:
    """Batches the requests that arrive while the previous batch is running, so a single request never waits."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer
        self._characters = _CALLS_PER_BATCH * recognizer.forward.tokens_per_call
        self._waiting: collections.deque[_Request] = collections.deque()
        self._thread = ThreadPoolExecutor(1)
        self._working: asyncio.Task[None] | None = None

    async def __call__(self, documents: Sequence[Document]) -> list[Document]:
        """Predict the documents' entities. If the caller is cancelled, the texts that are still queued are skipped."""
        if not documents:
            return []
        units, loop = collections.deque(independent_units(documents)), asyncio.get_running_loop()
        self._waiting.append(request := _Request(list(documents), units, loop.create_future()))
        if self._working is None or self._working.done():
            self._working = loop.create_task(self._work())
        return await request.answer

    async def _work(self) -> None:
        while batch := self._next_batch():
            await self._answer(batch)
            for request, _ in batch:
                if not request.unread and not request.answer.done():
                    request.answer.set_result(request.documents)

    def _next_batch(self) -> list[tuple[_Request, list[int]]]:
        """Take one consultation from each request in turn, so that a large request does not delay the small ones."""
        batch, size = [], 0
        while self._waiting and size < self._characters:
            if not (request := self._waiting.popleft()).answer.done():
                batch.append((request, unit := request.unread.popleft()))
                size += sum(len(request.documents[index].text) + 2 for index in unit)
                if request.unread:
                    self._waiting.append(request)
        return batch

    async def _answer(self, batch: Sequence[tuple[_Request, list[int]]]) -> None:
        consultations = [[request.documents[index] for index in unit] for request, unit in batch]
        try:
            found = await asyncio.wrap_future(self._thread.submit(self._predict, consultations))
        except Exception as error:
            if len(batch) > 1:  # Retry each part alone, so that one bad request does not fail the others.
                for part in batch:
                    await self._answer([part])
            elif not batch[0][0].answer.done():
                batch[0][0].answer.set_exception(error)
            return
        for (request, unit), turns in zip(batch, found, strict=True):
            for index, document in zip(unit, turns, strict=True):
                request.documents[index] = document

    def _predict(self, consultations: list[list[Document]]) -> list[list[Document]]:
        return list(self._recognizer.predict_consultations(consultations))
