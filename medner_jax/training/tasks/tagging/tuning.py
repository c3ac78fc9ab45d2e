"""What is chosen on the dev set after training: the calibration, the minimum score and the source of statuses."""

import dataclasses
from typing import Any

from medner_jax.evaluation.calibration import fit_calibration
from medner_jax.model.model import Model
from medner_jax.progress import say
from medner_jax.training.tasks.tagging.task import DevScorer


def tune_on_dev(model: Model, scorer: DevScorer, best_metric: float) -> tuple[Model, dict[str, Any]]:
    """Return the tuned model and its dev scores. `model` must have the weights that reached `best_metric`."""
    dev, outcomes = scorer.recall_scores(best_metric) or scorer.score(model, min_score=0)
    # Dropping an entity raises F1 only if its calibrated score is below half of F1.
    min_score = min(model.config.model.min_score, round(dev["f1"] / 2, 2))
    to_rules = bool(model.status_labels) and _rules_are_better(dev)
    tuned = dataclasses.replace(
        model,
        config=model.config.override({"model.min_score": min_score}),
        calibration=fit_calibration(outcomes) if dev["support"] else None,
        status_source="rules" if to_rules else model.status_source,
    )
    return tuned, scorer.score(tuned).scores if to_rules or min_score else dev


def _rules_are_better(dev: dict[str, Any]) -> bool:
    """Return whether the rules beat the learned statuses on dev. If dev has no statuses, the rules win by default."""
    learned, ruled = (
        (dev["status"][name]["macro_f1"] for name in ("gold_spans", "rules")) if "status" in dev else (0, 1)
    )
    if ruled > learned:
        say("On dev the learned status does not beat the rules, so the rules stay the default. See predict --status.")
    return ruled > learned
