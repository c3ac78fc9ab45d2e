"""What `--data` means: a known name, a folder of splits, one file, a Hub dataset or a Python object."""

from medner_jax.corpora.corpus import Corpus, Split
from medner_jax.corpora.loading import load_corpus, load_splits

__all__ = ["Corpus", "Split", "load_corpus", "load_splits"]
