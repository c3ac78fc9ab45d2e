"""Orbax helpers. One process writes trees of NumPy arrays, which can be restored on any number of devices."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import jax
import orbax.checkpoint as ocp


def this_process_alone() -> ocp.options.MultiprocessingOptions:
    """Return options that make Orbax use only this process.

    The weights are replicated, so one host has all of them, and the hosts do not need a shared disk.
    """
    process = jax.process_index()
    if jax.process_count() == 1:
        return ocp.options.MultiprocessingOptions()
    return ocp.options.MultiprocessingOptions(
        primary_host=process, active_processes={process}, barrier_sync_key_prefix=f"host{process}"
    )


def array_handler() -> ocp.PyTreeCheckpointHandler:
    """Return a handler that does not compress. Weights barely shrink, and compressing doubles a save's memory use."""
    return ocp.PyTreeCheckpointHandler(use_compression=False, multiprocessing_options=this_process_alone())


def checkpointer() -> ocp.Checkpointer:
    return ocp.Checkpointer(array_handler(), multiprocessing_options=this_process_alone())


@contextmanager
def quiet_orbax() -> Iterator[None]:
    """Silence Orbax's logging.

    It logs a traceback for each error that it raises, and callers report those themselves.
    """
    loggers = [logging.getLogger(name) for name in ("absl", "asyncio")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def summarise_error(error: BaseException) -> str:
    """Return the cause of an error in a few words, because TensorStore's messages can be pages long."""
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    text = " ".join(map(str, chain))
    for known in ("No space left on device", "Disk quota exceeded", "File too large", "Permission denied"):
        if known in text:
            return known.lower()
    return str(chain[-1]).split("\n")[0][:160] or type(error).__name__
