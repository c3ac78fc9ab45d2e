"""Tuning that a command may do to its own process, and an imported library must not."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_OTHERS = 0o077


def keep_freed_memory() -> None:
    """XLA frees its working memory after each call, and glibc would hand it back and fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in ((_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1), (_M_TRIM_THRESHOLD, -1)):
            mallopt(parameter, value)


def reduce_garbage_collection() -> None:
    """Importing JAX makes a great many objects that never die. Python would search them often, and again at exit."""
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)


class Terminated(KeyboardInterrupt):
    signal_number = signal.SIGTERM


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM ends Python at once, and half-written files with patients' text would stay."""

    def unwind(*_: object) -> None:
        raise Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if before is None else before)


@contextmanager
def as_private_as(arguments: Iterable[str]) -> Iterator[None]:
    """If an argument names a file that only its owner can read, so are all the files that the command makes."""
    usual = os.umask(_OTHERS)
    if not any(_is_private_file(word) or _is_private_file(word.partition("=")[2]) for word in arguments):
        os.umask(usual)
    try:
        yield
    finally:
        os.umask(usual)


def _is_private_file(word: str) -> bool:
    try:
        mode = Path(word).expanduser().stat().st_mode
    except (OSError, ValueError, RuntimeError):  # Most arguments are not paths.
        return False
    return stat.S_ISREG(mode) and not mode & _OTHERS


def ignore_abandoned_writes() -> None:
    """When one of Orbax's writes fails, it is reported once. Each of the others would print a traceback."""

    def report(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    sys.unraisablehook = report
