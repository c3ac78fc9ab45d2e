"""The data of an experiment: its split or folds, its transfer targets, and conversions of the gold labels."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.chunks import convert_negation_scheme
from medner_jax.clinical.knowledge import findings_among
from medner_jax.clinical.labelled import labels_with_statuses, with_implied_statuses
from medner_jax.config import Config, ReadConfig
from medner_jax.corpora import Corpus, Split, load_corpus, load_splits
from medner_jax.corpora.loading import corpus_name, corpus_of, reviewed_splits
from medner_jax.corpora.splitting import divide
from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts, held_out
from medner_jax.experiments.design import Experiment, System
from medner_jax.progress import say
from medner_jax.records import Document, join_files


def corpora_of(experiment: Experiment, data: str, options: ReadConfig) -> list[Corpus]:
    """Return one corpus, or one for each cross-validation fold.

    Each fold is the test set once. A tenth of the other folds is then the dev set, which selects the checkpoint.
    """
    if not experiment.folds:
        return [load_corpus(data, options, shares=experiment.shares)]
    splits = reviewed_splits(load_splits(data, options))
    pooled = _join_splits(
        corpus_name(data), (split for name, split in splits.items() if name != "test" or len(splits) == 1)
    )
    folds = divide(pooled, (1,) * experiment.folds)
    rests = (_join_splits(f"the other folds of {pooled.source}", (o for o in folds if o is not fold)) for fold in folds)
    return [corpus_of({"train": rest, "test": fold}, data) for rest, fold in zip(rests, folds, strict=True)]


def _join_splits(source: str, splits: Iterable[Split]) -> Split:
    """Concatenate the splits. A split with no entities at all is taken to be unlabelled, and is left out."""
    return Split(source, join_files({str(n): split.documents for n, split in enumerate(splits) if split.labels}))


def target_of(data: str, options: ReadConfig, corpus: Corpus, renamed: Mapping[str, str]) -> Split:
    """Load all splits of another corpus as one test set, without the texts in the train and dev sets of `corpus`.

    Only the types that both corpora have are kept, and they get the names that `corpus` uses.
    """
    whole, known = (
        _join_splits(corpus_name(data), reviewed_splits(load_splits(data, options)).values()),
        corpus.train.labels,
    )
    ours = {label.casefold(): label for label in known}
    shared = {label: name for label in whole.labels if (name := ours.get(renamed.get(label, label).casefold()))}
    if not shared:
        raise MednerError(
            f"{data} has the types {', '.join(whole.labels)}, and none is one of {', '.join(known)}. "
            "Say which are the same, as in --same-types sym=symptom."
        )
    seen = TrainingTexts.of(corpus.train.documents) | TrainingTexts.of(corpus.dev.documents)
    fresh = held_out(whole.documents, seen.find(whole.documents))
    if not fresh:
        raise MednerError(f"{data} has only texts that are in the training data. Give another --target.")
    say(
        f"{data}: shared types: {', '.join(sorted(set(shared.values())))}. "
        f"Texts that are in the training data, left out: {len(whole.documents) - len(fresh):,}."
    )
    return Split(whole.source, rename_types(fresh, shared))


def rename_types(documents: Iterable[Document], names: Mapping[str, str]) -> list[Document]:
    """Rename the entity types in `names`, and drop the entities of all other types."""
    return [
        document.with_entities(
            dataclasses.replace(e, label=names[e.label]) for e in document.entities if e.label in names
        )
        for document in documents
    ]


def findings_of(corpus: Corpus, config: Config) -> tuple[str, ...]:
    """Return the types that get a status. They include "symptom", the type that PS and NS are converted to."""
    found = config.findings or findings_among(corpus.train.labels, labels_with_statuses(corpus.train.documents))
    return (*found, "symptom")


def has_negation(corpus: Corpus) -> bool:
    return "NS" in corpus.train.labels or bool(labels_with_statuses(corpus.train.documents))


def convert_for_system(system: System, split: Split, findings: Sequence[str]) -> Split:
    if not system.negation:
        return split
    return Split(
        split.source,
        convert_negation_scheme(with_implied_statuses(split.documents), system.negation, Assessor(findings)),
    )


def keep_presented_symptoms(
    documents: Sequence[Document], findings: Sequence[str], *, by_status: bool
) -> list[Document]:
    """Keep only the symptoms that are labelled as present, and give them all the type PS (presented symptom).

    Without `by_status`, every entity of a type in `findings` counts as present.
    """

    def is_claimed(label: str, status: str | None) -> bool:
        if label in ("PS", "NS", "US"):
            return label == "PS"
        return label in findings and (status == "present" or not by_status)

    return [
        document.with_entities(
            dataclasses.replace(e, label="PS") for e in document.entities if is_claimed(e.label, e.status)
        )
        for document in documents
    ]
