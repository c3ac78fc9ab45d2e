"""Spreading prediction's Python work over processes, because one core cannot keep an accelerator busy.

Only the main process uses the devices, because a TPU cannot be shared and each process would compile again. A worker
takes a block of input rows, and does everything from tokenising to writing JSON. It sends its packed rows to the main
process, which runs the network on them.
"""

import collections
import contextlib
import gc
import multiprocessing
import queue
import signal
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from tqdm import tqdm

from medner_jax.encoding.packing import Rows
from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.formats.json_text import dumps
from medner_jax.formats.writers.native import native_record
from medner_jax.inference.forward import LESS_MEMORY, ModelForward
from medner_jax.inference.network import Shape
from medner_jax.inference.predictor import CALLS_AT_ONCE
from medner_jax.inference.recognizer import Recognizer
from medner_jax.nn.tagger import Tagging
from medner_jax.records.consultations import Consultation, process_consultations
from medner_jax.runtime.memory import explaining_memory

_BLOCKS_AHEAD = 2  # Blocks queued per worker, so that no worker is idle while an earlier block is being finished.


class _Reply(NamedTuple):
    lines: list[str]
    error: str | None = None


def predicted_lines(
    recognizer: Recognizer, consultations: Iterable[Consultation], workers: int = 1
) -> Generator[str, None, None]:
    """Yield a line of JSON for each row of each consultation. With one worker, no extra process is started."""
    if workers > 1:
        return _from_workers(recognizer, consultations, workers)
    documents = process_consultations(consultations, recognizer.predict_consultations)
    return (dumps(native_record(document)) + "\n" for document in documents)


def _from_workers(
    recognizer: Recognizer, consultations: Iterable[Consultation], count: int
) -> Generator[str, None, None]:
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    waiting: collections.deque[Future[_Reply]] = collections.deque()
    device_turns = threading.Semaphore(CALLS_AT_ONCE)

    def on_any_worker(block: list[Consultation]) -> _Reply:
        worker = idle.get()
        try:
            return worker.predict(block)
        finally:
            idle.put(worker)

    def oldest_lines() -> list[str]:
        reply = waiting.popleft().result()
        if reply.error:
            raise MednerError(reply.error)
        return reply.lines

    # The workers are stopped first, which frees the threads that wait for them.
    with ThreadPoolExecutor(count) as threads, contextlib.ExitStack() as workers:
        for _ in range(count):
            idle.put(workers.enter_context(contextlib.closing(_Worker(recognizer, device_turns))))
        for block in recognizer.chunks(consultations):
            waiting.append(threads.submit(on_any_worker, block))
            while waiting and (waiting[0].done() or len(waiting) >= _BLOCKS_AHEAD * count):
                yield from oldest_lines()
        while waiting:
            yield from oldest_lines()


class _Worker:
    """The main process's handle on one worker process."""

    def __init__(self, recognizer: Recognizer, device_turns: threading.Semaphore) -> None:
        self._recognizer, self._device_turns, self._is_set_up = recognizer, device_turns, False
        context = multiprocessing.get_context("spawn")  # A fork would copy locks that JAX's threads hold.
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs,), daemon=True)
        with theirs, _ignoring_interrupts():
            self._process.start()

    def predict(self, block: list[Consultation]) -> _Reply:
        recognizer, forward = self._recognizer, self._recognizer.forward
        assert isinstance(forward, ModelForward)
        network = forward.network
        try:
            if not self._is_set_up:
                facts = (network.shapes, network.device_count, network.rounding)
                self._connection.send((forward.model, forward.rules, facts, recognizer.stages, recognizer.fingerprint))
                self._is_set_up = True
            self._connection.send(block)
            while isinstance(message := self._connection.recv(), Rows):
                with self._device_turns, explaining_memory(LESS_MEMORY):
                    output = network.run(message)
                self._connection.send(output)
        except BaseException as error:
            self._process.kill()  # It may be in the middle of a block, so it cannot take another.
            if isinstance(error, EOFError | ConnectionError):
                raise MednerError("A worker was stopped, perhaps for lack of memory. Try fewer --workers.") from None
            raise
        return message

    def close(self) -> None:
        self._process.kill()
        self._process.join()


@contextlib.contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """Ignore Ctrl-C in this block. A child started here ignores it for good, so only the main process reports it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


class _RemoteNetwork:
    """A worker's proxy for the Network in the main process."""

    def __init__(self, connection: Any, shapes: Sequence[Shape], device_count: int, rounding: str) -> None:
        self.shapes, self.device_count, self.rounding = shapes, device_count, rounding
        self._connection, self._one_call = connection, threading.Lock()

    def run(self, rows: Rows) -> Tagging:
        with self._one_call:
            self._connection.send(rows)
            return self._connection.recv()

    def reply(self, reply: _Reply) -> None:
        with self._one_call:
            self._connection.send(reply)


def _work(connection: Any) -> None:
    """Run a worker's main loop. It ends when the parent does, even by SIGKILL, because the connection then closes."""
    tqdm.set_lock(threading.RLock())  # tqdm's default lock is a system semaphore, which leaks if the worker is killed.
    gc.freeze()  # Importing JAX creates many permanent objects. This stops the garbage collector from scanning them.
    with contextlib.suppress(EOFError, ConnectionError):
        network = _RemoteNetwork(connection, (), 0, "")
        try:
            model, rules, facts, stages, fingerprint = connection.recv()
            network = _RemoteNetwork(connection, *facts)
            block = connection.recv()
            forward = ModelForward(model, network, rules)
            recognizer = Recognizer(forward, stages, model.labels, model.findings, model.provenance, TrainingTexts())
            if recognizer.fingerprint != fingerprint:
                raise MednerError("The rules or synonyms changed while they were read. Give them as plain files.")
            while True:
                network.reply(_Reply(list(predicted_lines(recognizer, block))))
                block = connection.recv()
        except MednerError as error:
            network.reply(_Reply([], str(error)))
