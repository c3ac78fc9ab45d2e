"""Turning a lack of memory into a message that names the settings which help."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

from medner_jax.errors import MednerError


class OutOfMemory(MednerError):
    def __init__(self, remedy: str) -> None:
        super().__init__(f"Out of memory. {remedy}")


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    """Turns running out of memory into a message that names the settings which help. The outermost remedy wins."""
    try:
        yield
    except (MemoryError, OutOfMemory) as error:
        raise OutOfMemory(remedy) from error
    except jax.errors.JaxRuntimeError as error:
        # A CPU reports some failed allocations under a general code, so there only the message can tell.
        if error.error_code_string == "RESOURCE_EXHAUSTED" or "Out of memory" in str(error):
            raise OutOfMemory(remedy) from error
        raise
