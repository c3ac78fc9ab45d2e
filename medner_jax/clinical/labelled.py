"""The statuses that annotated data has, and whether a model can learn from them."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from medner_jax.records import STATUSES, Document


def _statuses_by_label(documents: Sequence[Document]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for document in documents:
        for entity in document.entities:
            if entity.status in STATUSES:
                found[entity.label].add(entity.status)
    return found


def with_implied_statuses(documents: Sequence[Document]) -> Sequence[Document]:
    """Where only the exceptions are marked, as with brat's Negation, the type's other mentions are present."""
    implied = {label for label, statuses in _statuses_by_label(documents).items() if "present" not in statuses}
    if not implied:
        return documents
    return [
        document.with_entities(
            dataclasses.replace(e, status="present") if e.label in implied and not e.status else e
            for e in document.entities
        )
        for document in documents
    ]


def labels_with_statuses(documents: Sequence[Document]) -> tuple[str, ...]:
    """The types whose mentions differ in status."""
    found = _statuses_by_label(with_implied_statuses(documents))
    return tuple(sorted(label for label, statuses in found.items() if len(statuses) > 1))
