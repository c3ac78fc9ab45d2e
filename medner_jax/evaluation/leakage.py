"""Knowing a model's training texts again, so that they are left out of its scores.

A model may be given to others, so it stores no text and no full hash. Each text becomes one number in a range so
small that one wrong guess in 100,000 matches too. That cannot be turned back into a text.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from medner_jax.records import Document, independent_units
from medner_jax.text import comparable

FORMAT_VERSION = 1

_WRONG_GUESSES_PER_MATCH = 100_000
_SHORTEST_TELLING_TURN = 20  # Many dialogues share a short turn, such as 好的 or 发烧吗.


class _Sketch(NamedTuple):
    """The texts of one training set."""

    salt: str
    size: int
    numbers: frozenset[int]

    def holds(self, key: str) -> bool:
        return _number(key, self.salt, self.size) in self.numbers


@dataclass(frozen=True)
class TrainingTexts:
    """Texts are the same if they differ only in script, case, width or spacing. `|` joins two models' texts."""

    sketches: tuple[_Sketch, ...] = ()

    @classmethod
    def of(cls, documents: Sequence[Document]) -> "TrainingTexts":
        keys = sorted({key for _, key in _keys(documents)})
        salt = hashlib.blake2b(_encoded("\0".join(keys)), digest_size=8).hexdigest()
        size = _WRONG_GUESSES_PER_MATCH * max(len(keys), 1)
        return cls((_Sketch(salt, size, frozenset(_number(key, salt, size) for key in keys)),))

    @classmethod
    def from_record(cls, record: Mapping[str, Any] | None) -> "TrainingTexts":
        """A model that 0.1.0 made has no record."""
        sets = record["sets"] if record else ()
        return cls(tuple(_Sketch(s["salt"], s["size"], frozenset(map(int, s["numbers"].split()))) for s in sets))

    def record(self) -> dict[str, Any]:
        sets = [s._asdict() | {"numbers": " ".join(map(str, sorted(s.numbers)))} for s in self.sketches]
        return {"format_version": FORMAT_VERSION, "sets": sets}

    def __bool__(self) -> bool:
        return bool(self.sketches)

    def __or__(self, other: "TrainingTexts") -> "TrainingTexts":
        return TrainingTexts(tuple(dict.fromkeys(self.sketches + other.sketches)))

    def find(self, documents: Sequence[Document]) -> list[bool]:
        """Whether each was trained on. A turn was if its whole dialogue was, or if it is long and was by itself."""
        found = [False] * len(documents)
        for indices, key in _keys(documents):
            if any(sketch.holds(key) for sketch in self.sketches):
                for index in indices:
                    found[index] = True
        return found


def held_out(documents: Sequence[Document], trained_on: Sequence[bool]) -> list[Document]:
    return [document for document, is_known in zip(documents, trained_on, strict=True) if not is_known]


def _keys(documents: Sequence[Document]) -> Iterator[tuple[list[int], str]]:
    """What is compared, each with the documents that it stands for."""
    for unit in independent_units(documents):
        texts = [comparable(documents[index].text) for index in unit]
        yield unit, "\n".join(texts)
        if len(unit) > 1:
            yield from (([i], text) for i, text in zip(unit, texts, strict=True) if len(text) >= _SHORTEST_TELLING_TURN)


def _number(key: str, salt: str, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(_encoded(key), digest_size=8, key=salt.encode()).digest()) % size


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
