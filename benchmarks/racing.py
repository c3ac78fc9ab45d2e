"""Timing contenders in turn, each in a process of its own, so that none inherits another's threads or allocator."""

import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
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
    """A contender that has done its work once, so that compiling is behind it."""

    def __init__(self, entry: Entry, workload: Any) -> None:
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._first_size, self._first_seconds = self._process.submit(_prepare, entry, workload).result()
        self.rates: list[float] = []

    def run(self) -> float:
        self.rates.append(self._process.submit(_round).result())
        return self.rates[-1]

    @property
    def warm_up_seconds(self) -> float:
        """What the first pass took beyond a usual one: compiling, above all."""
        return max(self._first_seconds - self._first_size / statistics.median(self.rates), 0)

    def close(self) -> None:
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
