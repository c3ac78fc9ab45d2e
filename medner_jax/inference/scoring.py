"""Scoring a model on gold data. Both `train` and `evaluate` compute their scores here."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from medner_jax.clinical.assessor import without_assessment
from medner_jax.clinical.labelled import with_implied_statuses
from medner_jax.errors import MednerError
from medner_jax.evaluation.analysis import analyse
from medner_jax.evaluation.leakage import TrainingTexts, held_out
from medner_jax.evaluation.scores import Counts, count_by_type, sum_counts, summarise
from medner_jax.evaluation.statuses import count_statuses, summarise_statuses
from medner_jax.inference.recognizer import Recognizer
from medner_jax.inference.stages import StatusStage
from medner_jax.progress import say
from medner_jax.records import STATUSES, Document
from medner_jax.records.consultations import (
    Consultation,
    group_consultations,
    join_columns,
    restore_order,
    split_columns,
)

Tallies = dict[str, dict[str, Counts]]
"""Counts that hosts can add up: "spans", "all_texts" and, if the gold has statuses, those in `_STATUS_TALLIES`."""

_STATUS_TALLIES = ("end_to_end", "gold_spans", "rules")


def predict_and_tally(
    recognizer: Recognizer,
    gold: Sequence[Document],
    trained_on: Sequence[bool],
    watch: Callable[[Iterable], Iterable] = iter,
) -> tuple[list[Document], Tallies]:
    """Return the predictions and their tallies. Texts marked in `trained_on` count only in "all_texts".

    `watch` may wrap the results in a progress bar.
    """
    status, tallies = recognizer.find_stage(StatusStage), Tallies()
    if not status or not any(entity.status in STATUSES for document in gold for entity in document.entities):
        spans_only = recognizer.with_stages(stage for stage in recognizer.stages if stage is not status)
        predicted = list(watch(spans_only.pipe([document.with_entities(()) for document in gold])))
    else:
        gold = with_implied_statuses(gold)
        consultations, order = group_consultations(gold)
        versions = list(
            zip(*watch(restore_order(_assess_three_ways(recognizer, status, consultations), order)), strict=True)
        )
        predicted = list(versions[0])
        for name, found in zip(_STATUS_TALLIES, versions, strict=True):
            tallies[name] = count_statuses(held_out(gold, trained_on), held_out(found, trained_on))
    spans = count_by_type(held_out(gold, trained_on), held_out(predicted, trained_on))
    return predicted, {"spans": spans, "all_texts": count_by_type(gold, predicted)} | tallies


def _assess_three_ways(
    recognizer: Recognizer, status: StatusStage, gold: Iterable[Consultation]
) -> Iterator[tuple[Document, ...]]:
    """Yield three versions of each text.

    They are the prediction, the gold spans with the model's statuses, and the gold spans with the rules' statuses.
    """
    # A wrong guess about who the doctor is only lowers the scores, so it is no reason to stop.
    lenient = dataclasses.replace(status, checks_speakers=False)
    recognizer = recognizer.with_stages(lenient if stage is status else stage for stage in recognizer.stages)
    assessing = [recognizer.with_stages([stage]) for stage in (lenient, dataclasses.replace(lenient, is_learned=False))]
    ahead, behind = itertools.tee(gold)
    for batch in recognizer.run_forward(map(split_columns, ahead)):
        gold_spans = [tagged.with_turns(list(map(without_assessment, tagged.given))) for tagged in batch]
        results = [recognizer.run_stages(batch), *(each.run_stages(gold_spans) for each in assessing)]
        for versions in zip(*results, strict=True):
            rows = next(behind)
            yield from zip(*(join_columns(rows, turns) for turns in versions), strict=True)


def scores_of(tallies: Tallies, recognizer: Recognizer, texts_trained_on: int) -> dict[str, Any]:
    scores = summarise(tallies["spans"]) | {"texts_also_in_train": texts_trained_on}
    if texts_trained_on:
        total = sum_counts(tallies["all_texts"].values())
        scores["all_texts"] = total.scores() | {"support": total.gold}
    statuses = {name: summarise_statuses(tallies[name]) for name in _STATUS_TALLIES if name in tallies}
    status = recognizer.find_stage(StatusStage)
    return scores | ({"status": {"source": status.source, **statuses}} if status and statuses else {})


def evaluate_recognizer(
    recognizer: Recognizer,
    gold: Sequence[Document],
    train: Sequence[Document] | None,
    watch: Callable[[Iterable], Iterable] = iter,
) -> tuple[dict[int, tuple[Document, Document]], dict[str, Any]]:
    """Return the gold and predicted Documents of each scored text, by number, and the report of `medner evaluate`."""
    known = recognizer.training_texts | (TrainingTexts.of(train) if train else TrainingTexts())
    if not known:
        say("This model does not record its training texts. Give them with --train, to leave them out of the scores.")
    trained_on = known.find(gold)
    predicted, tallies = predict_and_tally(recognizer, gold, trained_on, watch)
    scores = scores_of(tallies, recognizer, sum(trained_on))
    if gold and all(trained_on):
        raise MednerError(
            f"The model was trained on all of these texts, so their F1 of {100 * scores['all_texts']['f1']:.1f} says "
            "nothing of new ones. Score other texts: `medner split RUN DIR` writes out a run's test set."
        )
    scored = {n: pair for n, pair in enumerate(zip(gold, predicted, strict=True), start=1) if not trained_on[n - 1]}
    gold, predicted = held_out(gold, trained_on), held_out(predicted, trained_on)
    analysis = analyse(gold, predicted, train, encoder=recognizer.provenance.encoder, labels=recognizer.labels)
    return scored, analysis | scores
