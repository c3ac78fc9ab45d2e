"""Loading a config's data: the annotated corpus, the unlabelled texts for distillation, and the word lists."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from medner_jax.config import Config, ReadConfig
from medner_jax.corpora.corpus import Corpus, Split
from medner_jax.corpora.words import read_words
from medner_jax.errors import MednerError
from medner_jax.files import read_json
from medner_jax.formats import read_texts
from medner_jax.model.locating import MANIFEST, find_model
from medner_jax.progress import say
from medner_jax.records import Document
from medner_jax.text import comparable
from medner_jax.training.earlier import annotated_corpus


def corpus_for(config: Config, data: Any = None) -> Corpus:
    """Load all the data for a run. `data`, if given, replaces `config.data`."""
    return with_other_inputs(annotated_corpus(config, data), config)


def with_other_inputs(corpus: Corpus, config: Config) -> Corpus:
    known = read_json(find_model(config.teacher) / MANIFEST)["labels"] if config.teacher else corpus.train.labels
    if unknown := set(corpus.train.labels) - set(known):
        raise MednerError(
            f"The teacher does not know these types, so it would teach that they never occur: "
            f"{', '.join(sorted(unknown))}. Train a teacher on this data first."
        )
    return dataclasses.replace(
        corpus,
        unlabelled=_read_unlabelled(config, corpus) if config.unlabelled else None,
        words=read_words(config.words, corpus.train) if config.words else (),
    )


def _read_unlabelled(config: Config, corpus: Corpus) -> Split:
    """Read the unlabelled texts, without duplicates or annotated texts. Dev or test texts would inflate the scores."""
    annotated = {comparable(d.text) for split in corpus.splits.values() for d in split.documents}
    texts: dict[str, str] = {}
    for text in _texts(config.unlabelled, config.read):
        texts.setdefault(comparable(text), text)
    texts.pop("", None)
    kept = [Document(text, annotated=False) for key, text in texts.items() if key not in annotated]
    source = ", ".join(config.unlabelled)
    if not kept:
        raise MednerError(f"{source} holds no text that is not in the annotated data already. Check --unlabelled.")
    if len(kept) < len(texts):
        say(f"{source}: texts that are in train, dev or test, left out: {len(texts) - len(kept):,}.")
    return Split(source, kept)


def _texts(sources: tuple[str, ...], options: ReadConfig) -> Iterator[str]:
    for source in sources:
        for document in read_texts(source, options, streaming=False):
            yield from document.column_texts()
