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
    """Fill in the status "present" for the types whose annotation marks only exceptions, as brat's Negation does."""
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
    """Return the entity types that occur with more than one status, including implied statuses."""
    found = _statuses_by_label(with_implied_statuses(documents))
    return tuple(sorted(label for label, statuses in found.items() if len(statuses) > 1))
