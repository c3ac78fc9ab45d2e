"""Reading the files that users have, and writing the ones that they want. No JAX."""

from medner_jax.formats.sources import read_all, read_annotated, read_texts
from medner_jax.formats.writers.outputs import Output, choose_output

__all__ = ["Output", "choose_output", "read_all", "read_annotated", "read_texts"]
