"""Recognition of a model's training texts, so that they can be left out of its scores.

A model may be shared, so it stores no text and no full hash. Each text is hashed to one number, in a range so small
that one in 100,000 other texts matches by chance. The text cannot be recovered from that number.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from medner_jax.errors import MednerError
from medner_jax.records import Document, independent_units
from medner_jax.text import comparable

FORMAT_VERSION = 1

_WRONG_GUESSES_PER_MATCH = 100_000
_SHORTEST_TELLING_TURN = 20  # Many dialogues share a short turn, such as 好的 or 发烧吗.


class _Sketch(NamedTuple):
    """The short hashes of one training set's texts."""

    salt: str
    size: int
    numbers: frozenset[int]

    def holds(self, key: str) -> bool:
        return _hash_key(key, self.salt, self.size) in self.numbers


@dataclass(frozen=True)
class TrainingTexts:
    """The hashed training texts of a model. `|` combines those of two models.

    Two texts count as the same if they differ only in script (traditional or simplified), case, width or spacing.
    """

    sketches: tuple[_Sketch, ...] = ()

    @classmethod
    def of(cls, documents: Sequence[Document]) -> "TrainingTexts":
        keys = sorted({key for _, key in _comparison_keys(documents)})
        salt = hashlib.blake2b(_to_bytes("\0".join(keys)), digest_size=8).hexdigest()
        size = _WRONG_GUESSES_PER_MATCH * max(len(keys), 1)
        return cls((_Sketch(salt, size, frozenset(_hash_key(key, salt, size) for key in keys)),))

    @classmethod
    def from_record(cls, record: Mapping[str, Any] | None) -> "TrainingTexts":
        """Restore what `record` returned. None gives an empty result: models from version 0.1.0 have no record."""
        if record and record["format_version"] > FORMAT_VERSION:
            raise MednerError("A newer medner-jax recorded this model's training texts. Upgrade medner-jax.")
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
        """Return, for each document, whether the model was trained on it.

        A turn counts if its whole dialogue was in the training data, or if the turn is long and was there itself.
        """
        found = [False] * len(documents)
        for indices, key in _comparison_keys(documents):
            if any(sketch.holds(key) for sketch in self.sketches):
                for index in indices:
                    found[index] = True
        return found


def held_out(documents: Sequence[Document], trained_on: Sequence[bool]) -> list[Document]:
    return [document for document, is_known in zip(documents, trained_on, strict=True) if not is_known]


def _comparison_keys(documents: Sequence[Document]) -> Iterator[tuple[list[int], str]]:
    """Yield (document indices, string to hash) for each text, each whole dialogue and each long turn."""
    for unit in independent_units(documents):
        texts = [comparable(documents[index].text) for index in unit]
        yield unit, "\n".join(texts)
        if len(unit) > 1:
            yield from (([i], text) for i, text in zip(unit, texts, strict=True) if len(text) >= _SHORTEST_TELLING_TURN)


def _hash_key(key: str, salt: str, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(_to_bytes(key), digest_size=8, key=salt.encode()).digest()) % size


def _to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
