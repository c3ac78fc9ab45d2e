"""Hashes of a run's inputs, so that a run resumes only with the same inputs, even if their files have moved."""

import hashlib
from pathlib import Path

from medner_jax.config import Config
from medner_jax.corpora import Corpus
from medner_jax.files import read_json
from medner_jax.model.locating import MANIFEST, find_model
from medner_jax.training.tasks.tagging.distillation import teacher_fingerprint

_ENCODER_FILES = ("config.json", "vocab.txt", "model.safetensors", "pytorch_model.bin")


def input_fingerprints(config: Config, corpus: Corpus) -> dict[str, str]:
    """Return hashes of the inputs that every host reads: the data, the teacher, the vectors and the word lists."""
    fingerprints = {name: split.fingerprint() for name, split in corpus.splits.items()}
    if config.teacher:
        fingerprints["teacher"] = teacher_fingerprint(config.teacher)
    if config.encoder.is_static and config.encoder.vectors:
        fingerprints["vector"] = _file_hash(Path(config.encoder.vectors).expanduser())
    if corpus.unlabelled:
        fingerprints["unlabelled"] = corpus.unlabelled.fingerprint()
    if corpus.words:
        fingerprints["word"] = hashlib.sha256("\n".join(corpus.words).encode()).hexdigest()
    return fingerprints


def starting_fingerprints(config: Config) -> dict[str, str]:
    """Return a hash of the initial weights.

    A missing folder is not an error, because a finished run does not need it.
    """
    if config.init:
        if not (config.init.startswith("hf:") or Path(config.init).expanduser().exists()):
            return {}
        return {"init": str(read_json(find_model(config.init) / MANIFEST)["checksum"])}
    if config.teacher or config.encoder.is_static:
        return {}
    paths = (Path(config.encoder.name).expanduser() / name for name in _ENCODER_FILES)
    hashes = [_file_hash(path) for path in paths if path.is_file()]
    return {"encoder": hashlib.sha256(" ".join(hashes).encode()).hexdigest()} if hashes else {}


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
