"""Turning SIGTERM and Ctrl-C into a request to save a checkpoint and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(KeyboardInterrupt):
    """Training was asked to stop, and has saved its state."""

    def __init__(self, step: int, signal_number: int) -> None:
        super().__init__(f"Stopped at step {step}, with a checkpoint. Run the same command to go on.")
        self.signal_number = signal_number


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Catch SIGINT and SIGTERM, and yield the list that collects them. A second Ctrl-C interrupts at once."""
    received: list[int] = []

    def receive(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, receive) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
