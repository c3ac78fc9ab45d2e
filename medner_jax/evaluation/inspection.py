"""The corpus statistics and checks behind `medner inspect`."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import ahocorasick_rs
import numpy as np

from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.evaluation.analysis import flat_recall_ceiling
from medner_jax.evaluation.mistakes import overlapping_pairs
from medner_jax.records import Document, dialogue_key
from medner_jax.text import comparable, fold

UNLABELLED = "(unlabelled)"


def inspect(splits: Mapping[str, Sequence[Document]], vocabulary: Vocabulary | None) -> dict[str, Any]:
    everything = list(itertools.chain(*splits.values()))
    return {
        "splits": {name: _split_statistics(documents) for name, documents in splits.items()},
        "leakage": _measure_leakage(splits),
        "inconsistent": _find_inconsistent_labels(everything),
        "unknown_characters": None if vocabulary is None else _count_unknown_characters(everything, vocabulary),
    }


def _split_statistics(documents: Sequence[Document]) -> dict[str, Any]:
    entities = [entity for document in documents for entity in document.entities]
    pairs = [
        (document.entities[a], document.entities[b])
        for document in documents
        for a, b in overlapping_pairs(document.entities, document.entities)
        if a < b
    ]
    lengths = [len(document.text) for document in documents] or [0]
    percentiles = np.percentile(lengths, [50, 90, 99, 100], method="higher").tolist()
    return {
        "texts": len(documents),
        "dialogues": len(set(map(dialogue_key, documents)) - {None}),
        "characters": sum(lengths),
        "length": dict(zip(("median", "p90", "p99", "max"), percentiles, strict=True)),
        "entities": len(entities),
        "longest_entity": max((len(entity.text) for entity in entities), default=0),
        "texts_without_entities": sum(not document.entities for document in documents),
        "repeated_texts": len(documents) - len({document.text for document in documents}),
        "overlapping_pairs": len(pairs),
        "nested_pairs": sum(a.start == b.start or b.end <= a.end for a, b in pairs),
        "flat_recall_ceiling": flat_recall_ceiling(documents),
        "types": dict(Counter(entity.label for entity in entities).most_common()),
        "statuses": dict(Counter(entity.status for entity in entities if entity.status).most_common()),
    }


def _measure_leakage(splits: Mapping[str, Sequence[Document]]) -> list[dict[str, Any]]:
    """For each pair of splits, measure how many texts and mentions of the later split are also in the earlier one."""
    found = []
    for (earlier, first), (later, second) in itertools.combinations(splits.items(), 2):
        texts = {comparable(document.text) for document in first}
        known = {comparable(entity.text) for document in first for entity in document.entities}
        repeated = [document for document in second if comparable(document.text) in texts]
        seen = [comparable(entity.text) in known for document in second for entity in document.entities]
        counts = {"texts": len(repeated), "texts_with_entities": sum(bool(d.entities) for d in repeated)}
        found.append({"split": later, "also_in": earlier, **counts, "mentions_seen": sum(seen) / max(len(seen), 1)})
    return found


def _find_inconsistent_labels(documents: Sequence[Document]) -> list[dict[str, Any]]:
    """Return the strings that have several types or also occur unlabelled, with the most disagreements first."""

    def searchable(text: str) -> str:
        return fold(text).encode("utf-8", "replace").decode()

    uses: dict[str, Counter[str]] = defaultdict(Counter)
    for entity in (entity for document in documents for entity in document.entities):
        uses[searchable(entity.text)][entity.label] += 1
    # Single characters are not searched for, because they are usually part of another word.
    terms = [term for term in uses if len(term) > 1]
    matcher = ahocorasick_rs.AhoCorasick(terms, matchkind=ahocorasick_rs.MatchKind.LeftmostLongest)
    for document in documents:
        text, position = searchable(document.text), 0
        for start, end in [
            *((entity.start, entity.end) for entity in document.entities),
            (len(text), len(text)),
        ]:
            for term in matcher.find_matches_as_strings(text[position:start]):
                uses[term][UNLABELLED] += 1
            position = max(position, end)
    disputed = sorted(uses.items(), key=lambda item: max(item[1].values()) - item[1].total())
    return [{"text": term, "labels": dict(labels.most_common())} for term, labels in disputed if len(labels) > 1]


def _count_unknown_characters(documents: Sequence[Document], vocabulary: Vocabulary) -> dict[str, int]:
    characters: Counter[str] = Counter()
    for document in documents:
        characters.update(document.text)
    return {c: count for c, count in characters.most_common() if vocabulary.unknown in vocabulary.encode(c)[0]}
