"""The data of an earlier model, such as a teacher or the one that --init names."""

from pathlib import Path

from medner_jax.config import Config
from medner_jax.corpora.corpus import Corpus
from medner_jax.corpora.loading import load_corpus
from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.files import read_json
from medner_jax.model.locating import MANIFEST, find_model
from medner_jax.progress import say

_RUN_RECORD = "config.json"


def is_run(folder: Path) -> bool:
    return (folder / _RUN_RECORD).is_file() and "data_sha256" in read_json(folder / _RUN_RECORD)


def corpus_of_run(folder: Path, remedy: str) -> Corpus:
    """Read and split a run's data again, and check it against the hashes that the run recorded."""
    record = read_json(folder / _RUN_RECORD)
    config = Config.from_stored_settings(record["config"])
    try:
        corpus = annotated_corpus(config)
    except MednerError as error:
        raise MednerError(
            f"The data that {folder} was trained on cannot be read from here. {remedy} ({error})"
        ) from None
    if any(corpus.splits[split].fingerprint() != record["data_sha256"][split] for split in ("train", "dev")):
        raise MednerError(f"The data that {folder} was trained on has changed, or came from Python. {remedy}")
    return corpus


def annotated_corpus(config: Config, data: object = None) -> Corpus:
    """Load the annotated corpus from `data`, or else `config.data`. With neither, a student uses its teacher's data."""
    data = config.data if data is None else data
    if data is None and config.teacher:
        remedy = "Name the annotated data with --data."
        if not is_run(folder := find_model(config.teacher).parent):
            raise MednerError(f"{config.teacher} is an export, which does not say where its data is. {remedy}")
        return corpus_of_run(folder, remedy)
    options = config.read.for_annotations() if config.unlabelled else config.read
    return load_corpus("sample" if data is None else data, options, machine_labels=config.machine_labels)


def earlier_training_texts(config: Config) -> TrainingTexts:
    """Return the texts that the teacher and the --init model were trained on."""
    known = TrainingTexts()
    for name in filter(None, (config.init, config.teacher)):
        if not (own := find_training_texts(find_model(name))):
            say(f"{name} does not record its training texts, so they cannot be left out of these scores.")
        known |= own
    return known


def find_training_texts(model: Path) -> TrainingTexts:
    """Return the texts that a model records. One from 0.1.0 records none, so its run's data is read, if that exists."""
    if recorded := TrainingTexts.from_record(read_json(model / MANIFEST).get("training_texts")):
        return recorded
    run = model.parent
    try:
        return TrainingTexts.of(corpus_of_run(run, "").train.documents) if is_run(run) else TrainingTexts()
    except MednerError:
        return TrainingTexts()
