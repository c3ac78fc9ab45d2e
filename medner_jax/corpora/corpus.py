"""A corpus and its splits: train, dev and an optional test set."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from medner_jax.progress import format_count
from medner_jax.records import Document


@dataclass(frozen=True)
class Split:
    source: str
    documents: Sequence[Document]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({entity.label for document in self.documents for entity in document.entities}))

    def describe(self) -> str:
        characters = sum(len(document.text) for document in self.documents)
        entities = sum(len(document.entities) for document in self.documents)
        sizes = (
            format_count(len(self.documents), "text"),
            format_count(characters, "character"),
            *([format_count(entities, "entity")] if any(document.annotated for document in self.documents) else []),
        )
        return f"{self.source} ({', '.join(sizes)})"

    def fingerprint(self) -> str:
        """Return a hash of the texts, spans and dialogues. It does not depend on the file's path or format."""
        digest = hashlib.sha256()
        for document in self.documents:
            spans = [(e.start, e.end, e.label, *([e.status] if e.status else [])) for e in document.entities]
            turn = [] if document.dialogue is None else [str(document.dialogue), str(document.speaker)]
            digest.update(json.dumps([document.text, spans, *turn]).encode())
        return digest.hexdigest()


@dataclass(frozen=True)
class Corpus:
    name: str
    """A short name, never a path."""
    train: Split
    dev: Split
    test: Split | None
    is_demonstration: bool = False
    unlabelled: Split | None = None
    """Texts for a teacher to label."""
    words: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    """The file or folder that it was read from, if any."""

    @property
    def splits(self) -> dict[str, Split]:
        return {"train": self.train, "dev": self.dev} | ({"test": self.test} if self.test else {})
