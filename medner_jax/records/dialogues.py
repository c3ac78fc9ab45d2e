"""Telling which texts are turns of the same dialogue."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from medner_jax.records.document import Document


def dialogue_key(document: Document) -> tuple[str, ...] | None:
    """Return a key for the dialogue, or None. It includes the file and sheet, as each may number dialogues from 1."""
    if document.dialogue is None:
        return None
    return str(document.origin.file), str(document.origin.sheet), str(document.dialogue)


def identities(documents: Iterable[Document]) -> list[tuple[object, ...]]:
    """Return a key for each document that finds the same text in another file, in any order.

    The key consists of the text, its dialogue, and its occurrence number among duplicates.
    """
    seen: Counter[tuple[object, ...]] = Counter()
    found: list[tuple[object, ...]] = []
    for document in documents:
        seen[key := (document.text, dialogue_key(document))] += 1
        found.append((*key, seen[key]))
    return found


def join_files(parts: Mapping[str, Sequence[Document]]) -> list[Document]:
    """Join the documents of several files. If files share dialogue ids, record the file in each turn's origin."""
    ids = [key for part in parts.values() for key in set(map(dialogue_key, part)) if key]
    clash = len(set(ids)) < len(ids)
    return [
        with_origin_file(document, name) if clash and document.dialogue is not None else document
        for name, part in parts.items()
        for document in part
    ]


def with_origin_file(document: Document, name: str) -> Document:
    """Return the document with `name` as its origin file. The name of a reviewed batch serves too.

    Any earlier origin is kept after the name. One of our outputs may combine several files, and their dialogues must
    stay separate.
    """
    earlier = document.origin.file
    return replace(document, origin=document.origin._replace(file=f"{name}: {earlier}" if earlier else name))


def independent_units(documents: Iterable[Document]) -> list[list[int]]:
    """Group the documents' indices: one group for each dialogue, and one for each text outside a dialogue."""
    units: dict[object, list[int]] = {}
    for index, document in enumerate(documents):
        units.setdefault(dialogue_key(document) or index, []).append(index)
    return list(units.values())
