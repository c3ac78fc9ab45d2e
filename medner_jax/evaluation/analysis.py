"""Everything that `medner evaluate` says about a model: scores, how sure they are, and what flatters them."""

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
    """Scores are fractions. With `train`, they are also given for mentions seen and unseen there.

    `encoder` and `labels` are the model's.
    """
    scores = summarise(count_by_type(gold, predicted))
    types = scores["per_type"].values()
    errors = Counter(mistake.kind for pair in zip(gold, predicted, strict=True) for mistake in find_mistakes(*pair))
    scores |= {
        "encoder": encoder,
        "texts": len(gold),
        "macro": {name: sum(own[name] for own in types) / max(len(types), 1) for name in _MEASURES},
        "interval": _bootstrap(gold, predicted),
        "errors": {kind: errors[kind] for kind in KINDS},
        "calibration": reliability(outcomes(gold, predicted)),
        "flat_recall_ceiling": flat_recall_ceiling(gold),
        "types_unknown_to_model": [label for label in scores["per_type"] if label not in labels],
    }
    return scores if train is None else scores | _by_familiarity(gold, predicted, train)


def flat_recall_ceiling(gold: Sequence[Document]) -> float:
    """The largest share of the gold entities that a model whose spans never overlap could find."""
    reachable = total = 0
    for document in gold:
        free_from = 0
        for start, end, _ in sorted(span_keys(document), key=lambda key: key[1]):
            total += 1
            if start >= free_from:
                reachable, free_from = reachable + 1, end
    return reachable / total if total else 1.0


def _bootstrap(gold: Sequence[Document], predicted: Sequence[Document]) -> dict[str, list[float]]:
    """95% percentile intervals. Texts are resampled, or whole dialogues, whose turns are not independent."""
    pairs = zip(map(span_keys, gold), map(span_keys, predicted), strict=True)
    counts = [(len(expected & found), len(found), len(expected)) for expected, found in pairs]
    units = [sum_counts(counts[index] for index in unit) for unit in independent_units(gold)]
    # Units with equal counts are drawn as one kind, so the cost does not grow with the corpus.
    kinds, sizes = np.unique(units or [sum_counts([])], axis=0, return_counts=True)
    totals = np.random.default_rng(0).multinomial(sizes.sum(), sizes / sizes.sum(), RESAMPLES) @ kinds
    samples = [Counts(*total).scores() for total in totals.tolist()]
    return {name: np.percentile([sample[name] for sample in samples], [2.5, 97.5]).tolist() for name in _MEASURES}


def _by_familiarity(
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
