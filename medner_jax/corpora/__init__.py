"""What `--data` means: a known name, a folder of splits, one file, a Hub dataset or a Python object."""

from medner_jax.corpora.corpus import Corpus, Split
from medner_jax.corpora.loading import load_corpus, load_splits
from medner_jax.corpora.teaching import corpus_for

__all__ = ["Corpus", "Split", "corpus_for", "load_corpus", "load_splits"]
