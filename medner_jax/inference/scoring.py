"""Running a model over gold data: the one path by which `train` and `evaluate` come to their scores."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from medner_jax.clinical.assessor import without_assessment
from medner_jax.clinical.labelled import with_implied_statuses
from medner_jax.errors import MednerError
from medner_jax.evaluation.analysis import analyse
from medner_jax.evaluation.leakage import TrainingTexts, held_out
from medner_jax.evaluation.scores import Counts, count_by_type, pooled, summarise
from medner_jax.evaluation.statuses import count_statuses, summarise_statuses
from medner_jax.inference.recognizer import Recognizer
from medner_jax.progress import say
from medner_jax.records import STATUSES, Document

Tallies = dict[str, dict[str, Counts]]
"""Counts that hosts can add up: "spans", "all_texts" and, if the gold has statuses, those in `_STATUS_TALLIES`."""

_STATUS_TALLIES = ("end_to_end", "gold_spans", "rules")


def run_over(
    recognizer: Recognizer,
    gold: Sequence[Document],
    trained_on: Sequence[bool],
    watch: Callable[[Iterable], Iterable] = iter,
) -> tuple[list[Document], Tallies]:
    """The predictions, and their tallies. Texts that were `trained_on` count only in "all_texts".

    `watch` may wrap the results in a progress bar.
    """
    recognizer = copy.copy(recognizer)
    recognizer.assessor = copy.copy(recognizer.assessor)
    recognizer.assessor.asks_who_speaks = False  # A wrong guess only shows in the scores.
    has_statuses = any(entity.status in STATUSES for document in gold for entity in document.entities)
    tallies: Tallies = {}
    if not has_statuses or recognizer.status_source == "none":
        predicted = list(watch(recognizer.pipe([document.with_entities(()) for document in gold])))
    else:
        gold = with_implied_statuses(gold)
        predicted, assessed = map(list, zip(*watch(recognizer.on_gold(gold)), strict=True))
        ruled = recognizer.assessor.documents(map(without_assessment, gold))
        for name, found in zip(_STATUS_TALLIES, (predicted, assessed, ruled), strict=True):
            tallies[name] = count_statuses(held_out(gold, trained_on), held_out(found, trained_on))
    spans = count_by_type(held_out(gold, trained_on), held_out(predicted, trained_on))
    return predicted, {"spans": spans, "all_texts": count_by_type(gold, predicted)} | tallies


def scores_of(tallies: Tallies, recognizer: Recognizer, texts_trained_on: int) -> dict[str, Any]:
    scores = summarise(tallies["spans"]) | {"texts_also_in_train": texts_trained_on}
    if texts_trained_on:
        total = pooled(tallies["all_texts"].values())
        scores["all_texts"] = total.scores() | {"support": total.gold}
    statuses = {name: summarise_statuses(tallies[name]) for name in _STATUS_TALLIES if name in tallies}
    return scores | ({"status": {"source": recognizer.status_source, **statuses}} if statuses else {})


def evaluated(
    recognizer: Recognizer,
    gold: Sequence[Document],
    train: Sequence[Document] | None,
    watch: Callable[[Iterable], Iterable] = iter,
) -> tuple[dict[int, tuple[Document, Document]], dict[str, Any]]:
    """The gold and the prediction for each scored text, by its number, and all that `medner evaluate` says of them."""
    known = recognizer.model.training_texts | (TrainingTexts.of(train) if train else TrainingTexts())
    if not known:
        say("This model does not record its training texts. Give them with --train, to leave them out of the scores.")
    trained_on = known.find(gold)
    predicted, tallies = run_over(recognizer, gold, trained_on, watch)
    scores = scores_of(tallies, recognizer, sum(trained_on))
    if gold and all(trained_on):
        raise MednerError(
            f"The model was trained on all of these texts, so their F1 of {100 * scores['all_texts']['f1']:.1f} says "
            "nothing of new ones. Score other texts: `medner split RUN DIR` writes out a run's test set."
        )
    scored = {n: pair for n, pair in enumerate(zip(gold, predicted, strict=True), start=1) if not trained_on[n - 1]}
    gold, predicted = held_out(gold, trained_on), held_out(predicted, trained_on)
    analysis = analyse(gold, predicted, train, encoder=recognizer.model.about["encoder"], labels=recognizer.labels)
    return scored, analysis | scores
