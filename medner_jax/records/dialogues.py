"""Telling which texts are turns of the same dialogue."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from medner_jax.records.document import Document


def dialogue_key(document: Document) -> tuple[str, ...] | None:
    """Files and sheets may each number their dialogues from 1."""
    if document.dialogue is None:
        return None
    return str(document.origin.file), str(document.origin.sheet), str(document.dialogue)


def identities(documents: Iterable[Document]) -> list[tuple[object, ...]]:
    """What makes a text the same one in another file, in any order: its words, dialogue, and which repeat it is."""
    seen: Counter[tuple[object, ...]] = Counter()
    found: list[tuple[object, ...]] = []
    for document in documents:
        seen[key := (document.text, dialogue_key(document))] += 1
        found.append((*key, seen[key]))
    return found


def join_files(parts: Mapping[str, Sequence[Document]]) -> list[Document]:
    """The documents of several files as one list. If files share dialogue ids, each turn is told its file."""
    ids = [key for part in parts.values() for key in set(map(dialogue_key, part)) if key]
    clash = len(set(ids)) < len(ids)
    return [
        from_file(document, name) if clash and document.dialogue is not None else document
        for name, part in parts.items()
        for document in part
    ]


def from_file(document: Document, name: str) -> Document:
    """A file that we wrote may gather several others. Their names are kept, so that their dialogues stay apart."""
    earlier = document.origin.file
    return replace(document, origin=document.origin._replace(file=f"{name}: {earlier}" if earlier else name))


def independent_units(documents: Iterable[Document]) -> list[list[int]]:
    """The indices of each dialogue's turns, and of each other text by itself."""
    units: dict[object, list[int]] = {}
    for index, document in enumerate(documents):
        units.setdefault(dialogue_key(document) or index, []).append(index)
    return list(units.values())
