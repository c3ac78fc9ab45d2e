"""Readers and writers for all supported file formats. This package does not import JAX."""

from medner_jax.formats.sources import read_all, read_annotated, read_texts
from medner_jax.formats.writers.outputs import Output, choose_output

__all__ = ["Output", "choose_output", "read_all", "read_annotated", "read_texts"]
