"""Scoring a split during a run, with the work shared between the hosts."""

from collections import defaultdict
from typing import Any, NamedTuple

import jax

from medner_jax.clinical.labelled import with_implied_statuses
from medner_jax.corpora import Split
from medner_jax.evaluation.calibration import Outcome, outcomes
from medner_jax.evaluation.leakage import held_out
from medner_jax.evaluation.scores import sum_counts
from medner_jax.inference import Recognizer
from medner_jax.inference.scoring import predict_and_tally, scores_of
from medner_jax.records import independent_units
from medner_jax.training import hosts


class SplitScores(NamedTuple):
    scores: dict[str, Any]
    outcomes: list[Outcome]


def score_split(recognizer: Recognizer, split: Split, *, shared: bool = False) -> SplitScores:
    """Score a split with the same code as `predict`. If `shared`, the hosts divide the consultations between them."""
    gold = with_implied_statuses(split.documents)
    units = independent_units(gold)[jax.process_index() :: jax.process_count()] if shared else [range(len(gold))]
    trained_on = recognizer.training_texts.find(gold)
    own, known = [gold[i] for unit in units for i in unit], [trained_on[i] for unit in units for i in unit]
    predicted, tallies = predict_and_tally(recognizer, own, known)
    found: list[Any] = [tallies, outcomes(held_out(own, known), held_out(predicted, known))]
    shares = hosts.gather(found) if shared else [found]
    parts: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for share, _ in shares:
        for name, by_type in share.items():
            for label, counts in by_type.items():
                parts[name][label].append(counts)
    total = {
        name: {label: sum_counts(parts[name][label]) for label in sorted(parts[name])}
        for name in ["spans", "all_texts", *parts]
    }
    return SplitScores(
        scores_of(total, recognizer, sum(trained_on)), [(score, right) for _, seen in shares for score, right in seen]
    )
