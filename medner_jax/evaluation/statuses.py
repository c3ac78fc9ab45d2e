"""Status scores, both on the gold spans and end to end, where span, type and status must all be correct."""

from collections.abc import Sequence
from typing import Any

from medner_jax.evaluation.scores import Counts, count_keys, summarise
from medner_jax.records import STATUSES, Document


def count_statuses(gold: Sequence[Document], found: Sequence[Document]) -> dict[str, Counts]:
    """Return the counts for each status, over the types that have statuses in `gold`.

    A gold span without a status is ignored, and so is a prediction of that span.
    """
    labels = {entity.label for document in gold for entity in document.entities if entity.status in STATUSES}

    def keys(document: Document, expected: Document) -> set[tuple]:
        unknown = {(e.start, e.end, e.label) for e in expected.entities if e.status not in STATUSES}
        spans = ((e.start, e.end, e.label, e.status or "none") for e in document.entities if e.label in labels)
        return {span for span in spans if span[:3] not in unknown}

    return count_keys(map(keys, gold, gold), map(keys, found, gold))


def summarise_statuses(by_status: dict[str, Counts]) -> dict[str, Any]:
    """Return the micro-averaged scores, the scores of each status, and the macro-F1 over the gold statuses."""
    scores = summarise(by_status)
    own = scores["per_status"] = scores.pop("per_type")
    f1s = [each["f1"] for each in own.values() if each["support"]]
    return scores | {"macro_f1": sum(f1s) / max(len(f1s), 1)}
