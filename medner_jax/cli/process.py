"""Process-wide settings. A command may change these, but library code must not."""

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
    """Stop glibc from returning freed memory to the system.

    XLA frees its working memory after each call, so every call would otherwise pay for page faults again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in ((_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1), (_M_TRIM_THRESHOLD, -1)):
            mallopt(parameter, value)


def reduce_garbage_collection() -> None:
    """Collect garbage less often, and skip the collection at exit.

    Importing JAX creates many long-lived objects, which Python would otherwise scan again and again.
    """
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)


class Terminated(KeyboardInterrupt):
    signal_number = signal.SIGTERM


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that clean-up code runs.

    By default, SIGTERM ends Python at once, which would leave half-written files that contain patients' text.
    """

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
    """Make all new files private to their owner if any argument names a file that only its owner can access."""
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
    """Hide the tracebacks of the writes that Orbax abandons when one write fails. That failure is still reported."""

    def report(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    sys.unraisablehook = report
