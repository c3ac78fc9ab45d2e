"""Calibration of entity scores, so that about 80% of the entities with a score of 0.8 are correct."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from medner_jax.evaluation.scores import span_keys
from medner_jax.records import Document

Outcome = tuple[float, bool]
"""A predicted entity's score, and whether it was right."""

BINS = 10
# This close to 0 or 1, a probability's log odds are mostly rounding error, which calibration would magnify.
_MARGIN = 1e-3
_LEAST_SLOPE = 0.05  # A positive slope keeps the order of the scores.


class Calibration(NamedTuple):
    """Platt scaling: a linear function of the log odds."""

    slope: float
    offset: float

    def __call__(self, probabilities: Float[np.ndarray, " entities"]) -> Float[np.ndarray, " entities"]:
        return 1 / (1 + np.exp(-self.slope * _log_odds(probabilities) - self.offset))


def outcomes(gold: Iterable[Document], predicted: Iterable[Document]) -> list[Outcome]:
    return [
        (entity.score, (entity.start, entity.end, entity.label) in expected)
        for expected, document in zip(map(span_keys, gold), predicted, strict=True)
        for entity in document.entities
        if entity.score is not None
    ]


def fit_calibration(seen: Sequence[Outcome]) -> Calibration:
    """Fit Platt scaling. A unit Gaussian prior centred on the identity keeps the change small on a small dev set."""
    from scipy.optimize import minimize

    scores, right = np.array(sorted(seen), np.float64).reshape(-1, 2).T
    inputs, unchanged = np.stack([_log_odds(scores), np.ones_like(scores)]), np.array([1.0, 0.0])

    def cost(line: Float[np.ndarray, " 2"]) -> tuple[float, Float[np.ndarray, " 2"]]:
        odds, change = line @ inputs, line - unchanged
        total = np.logaddexp(0, odds)
        return (total - right * odds).sum() + change @ change / 2, inputs @ (np.exp(odds - total) - right) + change

    return Calibration(*minimize(cost, unchanged, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x.tolist())


def reliability(seen: Sequence[Outcome]) -> dict[str, Any]:
    """Return the expected calibration error over equal-width score bins, and the figures of each non-empty bin."""
    scores, right = np.array(seen, np.float64).reshape(-1, 2).T
    places = np.minimum((scores * BINS).astype(int), BINS - 1)
    bins = [
        {"entities": int(own.sum()), "score": float(scores[own].mean()), "precision": float(right[own].mean())}
        for own in (places == place for place in np.unique(places))
    ]
    gaps = sum(own["entities"] * abs(own["score"] - own["precision"]) for own in bins)
    return {"error": gaps / max(len(seen), 1), "bins": bins}


def _log_odds(probabilities: Float[np.ndarray, " entities"]) -> Float[np.ndarray, " entities"]:
    return np.log((probabilities + _MARGIN) / (1 - probabilities + _MARGIN))
