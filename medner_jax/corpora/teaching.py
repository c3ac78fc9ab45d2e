"""A config's data: with a teacher, that run's own splits, and the unlabelled texts that it is to label."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medner_jax.config import Config, ReadConfig
from medner_jax.corpora.corpus import Corpus, Split
from medner_jax.corpora.loading import load_corpus
from medner_jax.documents import Document
from medner_jax.errors import MednerError
from medner_jax.files import read_json
from medner_jax.formats import read_texts
from medner_jax.hub import MANIFEST, find_model
from medner_jax.progress import say
from medner_jax.text import comparable


def corpus_for(config: Config, data: Any = None) -> Corpus:
    """`data` takes the place of `config.data`."""
    data = config.data if data is None else data
    if not config.teacher:
        return load_corpus("sample" if data is None else data, config.read)
    teacher = find_model(config.teacher)
    corpus = _teachers_corpus(teacher, config.teacher) if data is None else _own_corpus(data, config)
    if unknown := set(corpus.train.labels) - set(read_json(teacher / MANIFEST)["labels"]):
        raise MednerError(
            f"The teacher does not know these types, so it would teach that they never occur: "
            f"{', '.join(sorted(unknown))}. Train a teacher on this data first."
        )
    return dataclasses.replace(corpus, unlabelled=_unlabelled(config, corpus) if config.unlabelled else None)


def _own_corpus(data: Any, config: Config) -> Corpus:
    """With unlabelled files, the options that describe a table are theirs."""
    cleared: dict[str, Any] = dict.fromkeys(("text_columns", "patient_columns", "doctor_columns"), ())
    cleared |= dict.fromkeys(("dialogue_column", "speaker_column", "sheet"))
    return load_corpus(data, dataclasses.replace(config.read, **cleared) if config.unlabelled else config.read)


def _teachers_corpus(teacher: Path, name: str) -> Corpus:
    remedy = "Name the annotated data with --data."
    record = read_json(path) if (path := teacher.parent / "config.json").is_file() else {}
    if "data_sha256" not in record:
        raise MednerError(f"{name} is an export, which does not say where its data is. {remedy}")
    try:
        corpus = corpus_for(dataclasses.replace(Config.from_settings(record["config"]), unlabelled=()))
    except MednerError as error:
        raise MednerError(f"The data that {name} was trained on cannot be read from here. {remedy} ({error})") from None
    if any(corpus.splits[split].fingerprint() != record["data_sha256"][split] for split in ("train", "dev")):
        raise MednerError(f"The data that {name} was trained on has changed, or came from Python. {remedy}")
    return corpus


def _unlabelled(config: Config, corpus: Corpus) -> Split:
    """Each text once, and none that is annotated: a dev or test text would flatter the student's scores."""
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
        for item in read_texts(source, options, streaming=False):
            yield from item.texts()
