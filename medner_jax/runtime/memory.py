"""Turning out-of-memory errors into messages that say which settings to change."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax

from medner_jax.errors import MednerError


class OutOfMemory(MednerError):
    def __init__(self, remedy: str) -> None:
        super().__init__(f"Out of memory. {remedy}")


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    """Raise OutOfMemory with this remedy if memory runs out. If these blocks are nested, the outermost remedy wins."""
    try:
        yield
    except (MemoryError, OutOfMemory) as error:
        raise OutOfMemory(remedy) from error
    except jax.errors.JaxRuntimeError as error:
        # On a CPU, some failed allocations have a generic error code, so check the message too.
        if error.error_code_string == "RESOURCE_EXHAUSTED" or "Out of memory" in str(error):
            raise OutOfMemory(remedy) from error
        raise
