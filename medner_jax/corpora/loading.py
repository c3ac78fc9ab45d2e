"""Finding and reading a corpus's splits."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from medner_jax.config import ReadConfig
from medner_jax.corpora.corpus import Corpus, Split
from medner_jax.corpora.demonstration import sample_splits
from medner_jax.corpora.downloads import PUBLIC_CORPORA, fetch
from medner_jax.corpora.splitting import divide
from medner_jax.errors import MednerError
from medner_jax.formats import read_annotated
from medner_jax.formats.annotated.huggingface import is_dataset_name, open_dataset
from medner_jax.formats.texts.folders import data_entries
from medner_jax.progress import say
from medner_jax.records import Document, dialogue_key, join_files
from medner_jax.records.review import HOW_TO_ACCEPT, is_unreviewed, only_reviewed, split_by_review
from medner_jax.text import comparable

UNSPLIT = "all"

_TRAINING_ANYWAY = "`medner train --machine-labels` trains on them."
_SPLIT_WORDS = {"train": "train|training", "dev": "dev|val|valid|validation", "test": "test|testing"}
_CHINESE_SPLIT_WORDS = {"train": "训练", "dev": "验证|开发", "test": "测试"}
_AFFIX = "(?:ner|bio|bmes|data|datasets?|sets?|corpus|files?)?"
_WORDS = (re.compile("[A-Za-z]+"), re.compile("[A-Z]{2,}|[A-Z]?[a-z]+"), re.compile("[A-Z][a-z]+"))


def load_corpus(
    data: Any, options: ReadConfig, *, shares: Sequence[int] = (3, 1, 1), machine_labels: bool = False
) -> Corpus:
    """Load the data as train, dev and test splits.

    Unsplit data is divided by `shares`. Without a dev set, a tenth of train is held out. A test set with no entities is
    dropped.
    """
    splits = load_splits(data, options)
    name = UNSPLIT if UNSPLIT in splits else "train"
    if not machine_labels or name not in splits:
        return corpus_of(reviewed_splits(splits), data, shares)
    whole = splits.pop(name)
    reviewed, others = split_by_review(whole.documents)
    splits = reviewed_splits(splits)
    if "dev" in splits:
        corpus = corpus_of({name: whole, **splits}, data, shares)
        corpus = dataclasses.replace(corpus, train=Split(whole.source, reviewed))
    elif others and not reviewed:
        raise MednerError(
            f"{whole.source} has only machine labels, which cannot score a model. Review some texts, and put them "
            "beside it as the dev file of a folder with train and dev."
        )
    else:
        corpus = corpus_of({name: Split(whole.source, reviewed), **splits}, data, shares)
    return _with_machine_labels(corpus, others)


def reviewed_splits(splits: Mapping[str, Split]) -> dict[str, Split]:
    """Keep only the reviewed texts of each split. A test set with no reviewed text is dropped."""
    kept = {}
    for name, split in splits.items():
        remedy = _TRAINING_ANYWAY if name in ("train", UNSPLIT) else f"They are never {name} gold."
        if name == "test" and split.documents and all(map(is_unreviewed, split.documents)):
            say(f"The test set ({split.source}) has only machine labels, so it will not be scored.")
        else:
            kept[name] = Split(split.source, only_reviewed(split.documents, split.source, f"{remedy} {HOW_TO_ACCEPT}"))
    return kept


def _with_machine_labels(corpus: Corpus, documents: Sequence[Document]) -> Corpus:
    """Add machine-labelled documents to train, except texts and dialogues that a person labelled in any split."""
    labelled = {_text_or_dialogue_key(document) for split in corpus.splits.values() for document in split.documents}
    added = [document for document in documents if _text_or_dialogue_key(document) not in labelled]
    say(f"Machine-labelled texts that join the training set: {len(added):,} of {len(documents):,}.")
    return dataclasses.replace(corpus, train=Split(corpus.train.source, [*corpus.train.documents, *added]))


def _text_or_dialogue_key(document: Document) -> object:
    return dialogue_key(document) or comparable(document.text)


def corpus_of(splits: dict[str, Split], data: Any, shares: Sequence[int] = (3, 1, 1)) -> Corpus:
    if UNSPLIT in splits:
        _require_entities(splits[UNSPLIT])
        splits = dict(zip(("train", "dev", "test"), divide(splits[UNSPLIT], shares), strict=False))
    if "train" not in splits:
        raise MednerError(
            f"{corpus_name(data)} has {' and '.join(splits)} data but no train file. Name one file to split it."
        )
    _require_entities(splits["train"])
    if "dev" not in splits:
        splits["train"], splits["dev"] = divide(splits["train"], (9, 1))
        _require_entities(splits["train"])
    if not splits["dev"].labels:
        say(f"The dev set ({splits['dev'].source}) has no entities, so the last weights will be kept.")
    if "test" in splits and not splits["test"].labels:
        say(f"The test set ({splits.pop('test').source}) has no entities, so only dev will be scored.")
    files = (Path(data),) if isinstance(data, str | Path) else ()
    is_sample = _is_known(data, "sample")
    return Corpus(corpus_name(data), splits["train"], splits["dev"], splits.get("test"), is_sample, files=files)


def load_splits(data: Any, options: ReadConfig) -> dict[str, Split]:
    """Return the splits as they are stored. Data that has no splits is returned under the key UNSPLIT."""
    if not isinstance(data, str | Path):
        return _python_splits(data, "the data from Python", options)
    if _is_known(data, "sample"):
        return sample_splits()
    if is_dataset_name(data):
        return _python_splits(open_dataset(str(data)), str(data), options)
    path = fetch(str(data)) if _is_known(data, *PUBLIC_CORPORA) else Path(data).expanduser()
    if not path.exists():
        names = ", ".join(["sample", *PUBLIC_CORPORA])
        raise MednerError(f"{data}: no such file or folder. --data takes a path, hf:owner/name, or one of: {names}.")
    sources = (_split_files(path) if path.is_dir() else {}) or {UNSPLIT: [path]}
    return {
        name: Split(", ".join(map(str, paths)), join_files({str(p): read_annotated(p, options) for p in paths}))
        for name, paths in sources.items()
    }


def corpus_name(data: Any) -> str:
    if not isinstance(data, str | Path):
        return "data"
    path = Path(str(data).removeprefix("hf:")).resolve()
    return (path.stem if path.is_file() else path.name) or "data"


def _is_known(data: Any, *names: str) -> bool:
    """Return whether `data` is one of these built-in names. A file or folder with the same name takes priority."""
    return isinstance(data, str) and data in names and not Path(data).exists()


def _python_splits(data: Any, source: str, options: ReadConfig) -> dict[str, Split]:
    if not isinstance(data, Mapping):
        return {UNSPLIT: Split(source, read_annotated(data, options, name=source))}
    splits = {}
    for key, part in data.items():
        name = _split_from_name(str(key), exactly=True)
        if name is None or name in splits:
            say(f"{source}: the split {key} is not used.")
        else:
            splits[name] = Split(f"{source} [{key}]", read_annotated(part, options, name=f"{source} [{key}]"))
    if not splits:
        raise MednerError(f"{source} has no split called train, dev, validation or test.")
    return splits


def _split_from_name(name: str, *, exactly: bool = False) -> str | None:
    """Return the split that a name refers to, or None.

    trainset, TestData, NERtrain and 训练数据 each name a split, but latest, device and 康复训练 do not.
    """
    words = [name] if exactly else [word for pattern in _WORDS for word in pattern.findall(name)]
    found = {
        split
        for split, forms in _SPLIT_WORDS.items()
        if any(re.fullmatch(f"{_AFFIX}(?:{forms}){_AFFIX}", word, re.IGNORECASE) for word in words)
    }
    for split, forms in _CHINESE_SPLIT_WORDS.items():
        if re.search(f"(?:{forms})(?:集|数据|语料|样本|文件)|(?<![一-鿿])(?:{forms})(?![一-鿿])", name):
            found.add(split)
    return found.pop() if len(found) == 1 else None


def _split_files(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    others: list[Path] = []
    for entry in data_entries(folder):
        name = _split_from_name(entry.name)
        (found[name] if name else others).append(entry)
    for name, paths in found.items():
        # Numbered shards form one split. Other files may be two versions of the same texts.
        if len({re.sub(r"[-_]\d+", "", path.name) for path in paths}) > 1:
            listed = ", ".join(path.name for path in paths[:5])
            raise MednerError(f"{folder} has more than one {name} file ({listed}). Keep one, or name one file.")
    if found and others:
        say(f"{folder}: not named train, dev or test, so not read: {', '.join(entry.name for entry in others[:8])}.")
    return {name: found[name] for name in ("train", "dev", "test") if name in found}


def _require_entities(split: Split) -> None:
    if not split.labels:
        problem = "has no entities" if split.documents else "is empty: it has no annotated texts"
        raise MednerError(f"{split.source} {problem}, so there is nothing to learn. Check --data.")
