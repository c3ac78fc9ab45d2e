"""The results of a review round: more training data, a larger dictionary, and the share of spans the machine found."""

import dataclasses
import itertools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from medner_jax.annotation.voting import DISPUTES
from medner_jax.evaluation.scores import span_keys
from medner_jax.records import Document, dialogue_key, identities, independent_units, with_origin_file
from medner_jax.records.review import is_machine_made
from medner_jax.terms.dictionaries import is_plain_entry
from medner_jax.terms.lexicon import Lexicon, Term, lookup_key


class ExtendedSet(NamedTuple):
    documents: list[Document]
    added: int
    changed: int
    """The number of texts that were already in the set with different human labels."""


def extend_training_set(earlier: Sequence[Document], reviewed: Sequence[Document], batch: str) -> ExtendedSet:
    """Add the reviewed texts to the training set. `batch` is the name of the reviewed file.

    A text that is already in the set keeps its position and gets the new labels.
    """
    together, changed = dict(zip(identities(earlier), earlier, strict=True)), 0
    reviewed = _separate_clashing_dialogues(earlier, reviewed, batch)
    for identity, document in zip(identities(reviewed), reviewed, strict=True):
        before = together.get(identity)
        if before and before.annotated and before.awaits_review:
            changed += any(
                (e.start, e.end, e.label) not in span_keys(document) for e in before.entities if e.source == "human"
            )
        elif before and before.annotated:
            if _judgements(before) == _judgements(document):
                continue
            changed += 1
        fields = {name: value for name, value in document.fields.items() if name != DISPUTES}
        together[identity] = dataclasses.replace(document, fields=fields)
    return ExtendedSet(list(together.values()), len(together) - len(earlier), changed)


def _separate_clashing_dialogues(
    earlier: Sequence[Document], reviewed: Sequence[Document], batch: str
) -> list[Document]:
    """Return `reviewed`, with a new origin for each dialogue whose id belongs to a different dialogue in `earlier`.

    Every batch may number its dialogues from 1. So two dialogues with the same id count as the same only if one
    contains all of the other's turns.
    """
    turns: Sequence[dict[object, set[str]]] = (defaultdict(set), defaultdict(set))
    for own, documents in zip(turns, (earlier, reviewed), strict=True):
        for document in documents:
            own[dialogue_key(document)].add(document.text)
    before, now = turns
    with_id: dict[str, list[Document]] = defaultdict(list)
    for unit in independent_units(earlier):
        with_id[str(earlier[unit[0]].dialogue)].append(earlier[unit[0]])

    def is_same(key: object, other: object) -> bool:
        return now[key] <= before[other] or before[other] <= now[key]

    def separate(document: Document) -> Document:
        if not (key := dialogue_key(document)) or is_same(key, key):
            return document
        # This dialogue may have been accepted before, from a file with another name.
        if known := next((d for d in with_id[str(document.dialogue)] if is_same(key, dialogue_key(d))), None):
            return dataclasses.replace(document, origin=known.origin)
        return with_origin_file(document, f"{batch}#{zlib.crc32(ascii(sorted(now[key])).encode()):x}")

    origins = {
        dialogue_key(first): separate(first).origin
        for first in (reviewed[unit[0]] for unit in independent_units(reviewed))
    }
    return [dataclasses.replace(d, origin=origins[key]) if (key := dialogue_key(d)) else d for d in reviewed]


def find_unreviewed(documents: Sequence[Document], reviewed: Iterable[Document]) -> set[int]:
    """Return the indices of the texts that are not in `reviewed`. One such turn brings in its whole dialogue."""
    done = {(str(document.dialogue), document.text) for document in reviewed}
    units = independent_units(documents)
    left = (unit for unit in units if any((str(documents[i].dialogue), documents[i].text) not in done for i in unit))
    return set(itertools.chain.from_iterable(left))


def _judgements(document: Document) -> set[tuple[object, ...]]:
    return {(entity.start, entity.end, entity.label, entity.status) for entity in document.entities}


def find_new_terms(reviewed: Sequence[Document], known: Mapping[str, Term]) -> dict[str, str]:
    """Return new dictionary terms: each mention's first spelling, mapped to its most common type.

    A term is kept only if at least half of its matches in the reviewed texts are labelled with that type.
    """
    types: dict[str, Counter[str]] = defaultdict(Counter)
    spelt: dict[str, str] = {}
    for entity in (entity for document in reviewed for entity in document.entities):
        if is_plain_entry(entity.text, entity.label) and (key := lookup_key(entity.text)) not in known:
            types[key][entity.label] += 1
            spelt.setdefault(key, entity.text.strip())
    # Each candidate's key is stored as its concept, so that a match shows which candidate it came from.
    candidates = {key: Term(counts.most_common(1)[0][0], key) for key, counts in types.items()}
    lexicon = Lexicon({**candidates, **{key: Term(None) for key in known}})
    balance: Counter[str | None] = Counter()
    for document in reviewed:
        gold = span_keys(document)
        for start, end, (label, candidate) in lexicon.matches(document.text):
            balance[candidate] += 1 if (start, end, label) in gold else -1
    return {spelt[key]: str(term.label) for key, term in candidates.items() if balance[key] >= 0}


def measure_machine_share(reviewed: Sequence[Document], proposed: Sequence[Document]) -> dict[str, Any]:
    """Measure the share of the final spans that the machine proposed and the reviewer left unchanged.

    Only reviewed texts that are also in `proposed` count. A span is unchanged if its boundaries and type are the same.
    """
    offers = dict(zip(identities(proposed), proposed, strict=True))
    texts = final = 0
    by_machine = not any(DISPUTES in document.fields for document in proposed)
    offered: Counter[str] = Counter()
    unchanged: Counter[str] = Counter()
    for identity, document in zip(identities(reviewed), reviewed, strict=True):
        if identity in offers and offers[identity].annotated:
            texts, final, kept = texts + 1, final + len(document.entities), span_keys(document)
            for entity in filter(is_machine_made, offers[identity].entities if by_machine else ()):
                offered[entity.source or "model"] += 1
                unchanged[entity.source or "model"] += (entity.start, entity.end, entity.label) in kept
    return {
        "texts": texts,
        "final_spans": final,
        "proposed": offered.total(),
        "unchanged": unchanged.total(),
        "share": unchanged.total() / final if final and by_machine else None,
        "by_source": {name: {"proposed": offered[name], "unchanged": unchanged[name]} for name in sorted(offered)},
    }
