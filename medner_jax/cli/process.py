"""Tuning that a command may do to its own process, and an imported library must not."""

import atexit
import ctypes
import gc
import logging
import platform
import sys
from typing import Any

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """XLA frees its working memory after each call, and glibc would hand it back and fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in ((_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1), (_M_TRIM_THRESHOLD, -1)):
            mallopt(parameter, value)


def collect_seldom() -> None:
    """Importing JAX makes a great many objects that never die. Python would search them often, and again at exit."""
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)


def ignore_abandoned_writes() -> None:
    """When one of Orbax's writes fails, it is reported once. Each of the others would print a traceback."""

    def report(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    sys.unraisablehook = report
