"""Messages and progress bars, on standard error. Never pass a patient's text to these functions."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

_NOTICEABLE_SECONDS = 2.0

_silent = False


def silence() -> None:
    """Turn off messages and progress bars. Every host but the first calls this, so that a run has one log."""
    global _silent
    _silent = True


def say(message: str) -> None:
    if not _silent:
        tqdm.write(message, file=sys.stderr)


@contextmanager
def saying_if_slow(message: str) -> Iterator[None]:
    """Print the message if the block takes long enough to look like a hang."""
    timer = threading.Timer(_NOTICEABLE_SECONDS, say, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def progress_bar(*, shown: bool = True, **options: Any) -> tqdm:
    """Return a progress bar that updates often in a terminal or notebook, and rarely in a log file."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    interval = 0.2 if watched else 30
    return tqdm(
        file=sys.stderr,
        disable=_silent or not shown,
        mininterval=interval,
        maxinterval=60,
        dynamic_ncols=True,
        **options,
    )


def format_count(number: int, noun: str) -> str:
    """Format a number with its noun: `format_count(2, "entity")` is "2 entities"."""
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
