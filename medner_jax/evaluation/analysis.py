"""The analysis behind `medner evaluate`: scores, confidence intervals, error counts and calibration."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from medner_jax.evaluation.calibration import outcomes, reliability
from medner_jax.evaluation.mistakes import KINDS, find_mistakes
from medner_jax.evaluation.scores import Counts, count_by_type, span_keys, sum_counts, summarise
from medner_jax.records import Document, independent_units
from medner_jax.text import comparable

RESAMPLES = 2000
_MEASURES = ("precision", "recall", "f1")


def analyse(
    gold: Sequence[Document],
    predicted: Sequence[Document],
    train: Sequence[Document] | None,
    *,
    encoder: str,
    labels: Sequence[str],
) -> dict[str, Any]:
    """Return the scores, as fractions, and the error analysis.

    With `train`, mentions that are seen and unseen in the training data are also scored separately. `encoder` and
    `labels` are the model's encoder name and entity types.
    """
    scores = summarise(count_by_type(gold, predicted))
    types = scores["per_type"].values()
    errors = Counter(mistake.kind for pair in zip(gold, predicted, strict=True) for mistake in find_mistakes(*pair))
    scores |= {
        "encoder": encoder,
        "texts": len(gold),
        "macro": {name: sum(own[name] for own in types) / max(len(types), 1) for name in _MEASURES},
        "interval": _bootstrap_intervals(gold, predicted),
        "errors": {kind: errors[kind] for kind in KINDS},
        "calibration": reliability(outcomes(gold, predicted)),
        "flat_recall_ceiling": flat_recall_ceiling(gold),
        "types_unknown_to_model": [label for label in scores["per_type"] if label not in labels],
    }
    return scores if train is None else scores | _score_seen_and_unseen(gold, predicted, train)


def flat_recall_ceiling(gold: Sequence[Document]) -> float:
    """Return the highest recall that a flat model, whose spans never overlap, could reach on `gold`."""
    reachable = total = 0
    for document in gold:
        free_from = 0
        for start, end, _ in sorted(span_keys(document), key=lambda key: key[1]):
            total += 1
            if start >= free_from:
                reachable, free_from = reachable + 1, end
    return reachable / total if total else 1.0


def _bootstrap_intervals(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, list[float]]:
    """Return 95% percentile intervals. A dialogue is resampled as a whole, because its turns are not independent."""
    pairs = zip(map(span_keys, gold), map(span_keys, predicted), strict=True)
    counts = [(len(expected & found), len(found), len(expected)) for expected, found in pairs]
    units = [sum_counts(counts[index] for index in unit) for unit in independent_units(gold)]
    # Texts or dialogues with equal counts are grouped, so the cost of resampling does not grow with the corpus.
    kinds, sizes = np.unique(units or [sum_counts([])], axis=0, return_counts=True)
    totals = np.random.default_rng(0).multinomial(sizes.sum(), sizes / sizes.sum(), RESAMPLES) @ kinds
    samples = [Counts(*total).scores() for total in totals.tolist()]
    return {name: np.percentile([sample[name] for sample in samples], [2.5, 97.5]).tolist() for name in _MEASURES}


def _score_seen_and_unseen(
    gold: Sequence[Document], predicted: Sequence[Document], train: Sequence[Document]
) -> dict[str, Any]:
    known = {comparable(entity.text) for document in train for entity in document.entities}

    def scores(seen: bool) -> dict[str, Any]:
        def share(documents: Sequence[Document]) -> list[Document]:
            return [
                Document(d.text, tuple(e for e in d.entities if (comparable(e.text) in known) == seen))
                for d in documents
            ]

        total = sum_counts(count_by_type(share(gold), share(predicted)).values())
        return {**total.scores(), "support": total.gold}

    return {"seen": scores(True), "unseen": scores(False)}
