"""Timing contenders in turn, each in a process of its own, so that none inherits another's threads or allocator."""

import importlib
import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, NamedTuple

Work = Callable[[], float]
"""Does the same job at every call, and returns its size: real characters, or 1 for a call."""

_SHORTEST_ROUND = 1.0
_work: Work


class Entry(NamedTuple):
    name: str
    maker: str
    """`module.function`, which takes the workload and `options` and returns the Work."""
    options: tuple[Any, ...] = ()


class Runner:
    """A contender, which at once begins to do its work a first time, so that compiling is behind it."""

    def __init__(self, entry: Entry, workload: Any) -> None:
        self._name = entry.name
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pid = self._process.submit(os.getpid)
        self._first = self._process.submit(_prepare, entry, workload)
        self._latest: Future = self._first
        self.rates: list[float] = []

    def wait(self, seconds: float | None = None) -> "Runner":
        self._first.result(seconds)
        return self

    def run(self, seconds: float | None = None) -> float:
        self._latest = self._process.submit(_round)
        self.rates.append(self._latest.result(seconds))
        return self.rates[-1]

    def is_ready_by(self, deadline: float) -> bool:
        return self._attempt(self.wait, deadline)

    def run_by(self, deadline: float) -> None:
        self._attempt(self.run, deadline)

    def _attempt(self, action: Callable[[float], object], deadline: float) -> bool:
        """A contender that fails or is late is stopped, so that it neither ends the others nor slows them."""
        try:
            action(max(deadline - time.monotonic(), 0))
        except Exception as error:
            print(f"{self._name} was stopped: {error!r:.500}", file=sys.stderr)
            self.close()
            return False
        return True

    @property
    def warm_up_seconds(self) -> float:
        """What the first pass took beyond a usual one: compiling, above all."""
        size, seconds = self._first.result()
        return max(seconds - size / statistics.median(self.rates), 0)

    def close(self) -> None:
        if not self._latest.done():
            os.kill(self._pid.result(), signal.SIGTERM)
        self._process.shutdown()


def apart(function: str, *arguments: Any) -> Any:
    """Calls `module.function` in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: Any) -> Any:
    module, name = function.split(".")
    return getattr(importlib.import_module(module), name)(*arguments)


def _prepare(entry: Entry, workload: Any) -> tuple[float, float]:
    global _work
    _work = _call(entry.maker, workload, *entry.options)
    began = time.perf_counter()
    return _work(), time.perf_counter() - began


def _round() -> float:
    began, done = time.perf_counter(), _work()
    while (taken := time.perf_counter() - began) < _SHORTEST_ROUND:
        done += _work()
    return done / taken
