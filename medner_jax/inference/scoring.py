"""Running a model over gold data: the one path by which `train` and `evaluate` come to their scores."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from medner_jax.clinical.assessor import without_assessment
from medner_jax.clinical.labelled import with_implied_statuses
from medner_jax.documents import STATUSES, Document
from medner_jax.evaluation.analysis import analyse
from medner_jax.evaluation.scores import Counts, count_by_type, summarise
from medner_jax.evaluation.statuses import count_statuses, summarise_statuses
from medner_jax.formats.turns import process_documents
from medner_jax.inference.recognizer import Recognizer

Tallies = dict[str, dict[str, Counts]]
"""Counts that hosts can add up: "spans" and, if the gold has statuses, "end_to_end", "gold_spans" and "rules"."""


def run_over(
    recognizer: Recognizer, gold: Sequence[Document], watch: Callable[[Iterable], Iterable] = iter
) -> tuple[list[Document], Tallies]:
    """The predictions, and their tallies. `watch` may wrap the results in a progress bar."""
    has_statuses = any(entity.status in STATUSES for document in gold for entity in document.entities)
    if not has_statuses or recognizer.status_source == "none":
        predicted = list(watch(recognizer.pipe([document.with_entities(()) for document in gold])))
        return predicted, {"spans": count_by_type(gold, predicted)}
    gold = with_implied_statuses(gold)
    predicted, assessed = map(list, zip(*watch(recognizer.on_gold(gold)), strict=True))
    ruled = process_documents(map(without_assessment, gold), recognizer.assessor.all)
    compared = {"end_to_end": predicted, "gold_spans": assessed, "rules": ruled}
    return predicted, {"spans": count_by_type(gold, predicted)} | {
        name: count_statuses(gold, found) for name, found in compared.items()
    }


def scores_of(tallies: Tallies, recognizer: Recognizer) -> dict[str, Any]:
    statuses = {name: summarise_statuses(counts) for name, counts in tallies.items() if name != "spans"}
    return summarise(tallies["spans"]) | (
        {"status": {"source": recognizer.status_source, **statuses}} if statuses else {}
    )


def evaluated(
    recognizer: Recognizer,
    gold: Sequence[Document],
    train: Sequence[Document] | None,
    watch: Callable[[Iterable], Iterable] = iter,
) -> tuple[list[Document], dict[str, Any]]:
    """The predictions, and all that `medner evaluate` says of them."""
    predicted, tallies = run_over(recognizer, gold, watch)
    analysis = analyse(gold, predicted, train, encoder=recognizer.model.about["encoder"], labels=recognizer.labels)
    return predicted, analysis | scores_of(tallies, recognizer)
