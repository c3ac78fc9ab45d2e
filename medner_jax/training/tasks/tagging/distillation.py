"""Distillation: labelling unlabelled text with a teacher model.

Labelling takes longer than training a student, so the labels of each block of texts are cached. The cache holds only
offsets and types, under a hash, and no text. An interrupted run resumes from it, and later students reuse it.
"""

import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

from medner_jax.config import Config
from medner_jax.files import cache_folder, publishing, read_json
from medner_jax.inference import Recognizer
from medner_jax.inference.building import build_recognizer
from medner_jax.model.export import read_export
from medner_jax.model.locating import MANIFEST, find_model
from medner_jax.progress import progress_bar
from medner_jax.records import Document, Entity
from medner_jax.runtime.compiler import choose_formulation
from medner_jax.training import hosts

Marks = list[list[tuple[int, int, str]]]
"""The start, end and type of each text's entities."""

_BLOCK_CHARACTERS = 50_000


def teacher_fingerprint(teacher: str) -> str:
    """Return a string that changes whenever the teacher's labels would: its checksum and its minimum score."""
    manifest = read_json(find_model(teacher) / MANIFEST)
    least = manifest["config"].get("model.min_score")
    return f"{manifest['checksum']}-{least}" if least else str(manifest["checksum"])


def label_with_teacher(
    documents: Sequence[Document], config: Config, labels: Sequence[str], devices: Sequence[Any]
) -> list[Document]:
    """Return the documents with the teacher's entities whose type is in `labels`. The hosts share the work."""
    assert config.teacher
    folder = find_model(config.teacher)
    options: dict[str, Any] = {"precision": config.precision, "formulation": config.formulation, "devices": devices}
    load_teacher = functools.cache(lambda: build_recognizer(read_export(folder), **options))
    cache_key = [
        teacher_fingerprint(str(folder)),
        choose_formulation(config.precision, config.formulation, devices[0]).rounding,
    ]
    blocks, host_count = list(_blocks(documents)), jax.process_count()
    own_blocks, own_results = blocks[jax.process_index() :: host_count], []
    total = sum(len(text) for texts in own_blocks for text in texts)
    with progress_bar(total=total, desc="labelling", unit=" characters", unit_scale=True, delay=1) as bar:
        for texts in own_blocks:
            name = hashlib.sha256(json.dumps([cache_key, texts]).encode()).hexdigest()
            own_results.append(_label_with_cache(texts, load_teacher, cache_folder("teacher-labels") / f"{name}.json"))
            bar.update(sum(map(len, texts)))
    gathered = hosts.gather(own_results)
    return [  # Block i went to host i % host_count.
        Document(text, tuple(Entity(a, b, label, text[a:b]) for a, b, label in spans if label in labels))
        for index, texts in enumerate(blocks)
        for text, spans in zip(texts, gathered[index % host_count][index // host_count], strict=True)
    ]


def _blocks(documents: Sequence[Document]) -> Iterator[list[str]]:
    block, size = [], 0
    for document in documents:
        block.append(document.text)
        size += len(document.text)
        if size >= _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _label_with_cache(texts: list[str], teacher: Callable[[], Recognizer], kept: Path) -> Marks:
    try:
        return json.loads(kept.read_bytes())
    except (FileNotFoundError, ValueError):
        marks = [[(e.start, e.end, e.label) for e in document.entities] for document in teacher().pipe(texts)]
    with publishing(kept) as scratch:
        scratch.write_text(json.dumps(marks), encoding="ascii")
    return marks
