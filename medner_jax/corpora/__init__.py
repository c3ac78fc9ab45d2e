"""Loading the corpus that `--data` names: a known name, a folder, a file, a Hub dataset or a Python object."""

from medner_jax.corpora.corpus import Corpus, Split
from medner_jax.corpora.loading import load_corpus, load_splits

__all__ = ["Corpus", "Split", "load_corpus", "load_splits"]
