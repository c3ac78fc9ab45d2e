"""Turning an experiment and the user's options into a validated Plan. Nothing is trained here."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from medner_jax.config import Config, ReadConfig
from medner_jax.corpora.corpus import Corpus
from medner_jax.corpora.words import read_words
from medner_jax.errors import MednerError, require_extra
from medner_jax.experiments import Experiment
from medner_jax.experiments.data import corpora_of, has_negation, target_of
from medner_jax.experiments.prompting import Endpoint
from medner_jax.experiments.running import Plan
from medner_jax.progress import say

_SET_FOR_EACH_RUN = ("name", "backup")


def choose_systems(
    experiment: Experiment,
    settings: Mapping[str, Any],
    *,
    only: Sequence[str] = (),
    seeds: int | None = None,
    has_endpoint: bool = False,
) -> Experiment:
    """Apply the settings to every system, and leave out the systems that are not wanted or cannot run."""
    if fixed := [name for name in _SET_FOR_EACH_RUN if name in settings]:
        raise MednerError(f"--{fixed[0]} belongs to one run, and an experiment has many. Leave it out.")
    known = [name for system in experiment.systems for name in (system.name, system.run_name)]
    if unknown := [name for name in only if name not in known]:
        raise MednerError(f"There is no system {unknown[0]}. There are {', '.join(dict.fromkeys(known[1::2]))}.")
    systems = []
    for system in experiment.systems:
        if only and not {system.name, system.run_name} & set(only):
            continue
        if isinstance(config := system.config, Config):
            config = config.override(_settings_for_system(settings, config))
            if config.encoder.kind == "glove" and not config.encoder.vectors:
                say(f"Left out {system.name}: it needs a file of vectors, as --encoder.vectors or in its config.")
                continue
        elif not has_endpoint:
            say(f"Left out {system.name}: it needs an endpoint, as --llm-url and --llm-model.")
            continue
        systems.append(dataclasses.replace(system, config=config, seeds=seeds or system.seeds))
    if not systems:
        raise MednerError("No system is left to run.")
    if settings.get("words") and not any(isinstance(s.config, Config) and s.config.words for s in systems):
        raise MednerError("None of these systems has term features, so none would use --words.")
    if experiment.reference in (None, *(system.name for system in systems)):
        return dataclasses.replace(experiment, systems=systems)
    return dataclasses.replace(experiment, systems=systems, reference=None, published_types={})


def _settings_for_system(settings: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """Return the settings that apply to this system.

    Only GloVe gets the vectors file. Unlabelled text and word lists go only to the systems that learn from them.
    """
    kind = settings.get("encoder.kind", config.encoder.kind)
    uses = {
        "encoder.vectors": kind == "glove",
        "unlabelled": kind == "word2vec" or settings.get("teacher", config.teacher),
        "words": settings.get("model.terms", config.model.terms),
    }
    return {name: value for name, value in settings.items() if uses.get(name, True)}


def _check_systems(experiment: Experiment, corpus: Corpus, endpoint: Endpoint | None) -> None:
    """Check every system's data, files and dependencies now, so that a problem does not appear hours later."""
    for words in {system.config.words for system in experiment.systems if isinstance(system.config, Config)} - {()}:
        read_words(words, corpus.train)
    for system in experiment.systems:
        if system.negation and not has_negation(corpus):
            raise MednerError("This experiment needs data whose symptoms have a status, or the types PS and NS.")
        if not isinstance(config := system.config, Config):
            if endpoint and config.types == "five":
                endpoint.five_of(corpus.train.labels)
        elif config.encoder.vectors:
            Path(config.encoder.vectors).expanduser().stat()
        elif config.encoder.kind == "word2vec":
            require_extra("gensim", "vectors")


def plan_experiment(
    experiment: Experiment,
    data: str,
    *,
    name: str = "experiment",
    out: str | Path | None = None,
    options: ReadConfig | None = None,
    folds: int | None = None,
    targets: Sequence[str] = (),
    same_types: Mapping[str, str] | None = None,
    endpoint: Endpoint | None = None,
    test: bool = True,
    is_part: bool = False,
) -> Plan:
    """Read the data, check every system, and return the plan for `run_experiment`.

    With `folds` or `is_part`, the tables get a folder of their own, so that they do not replace the whole experiment's.
    """
    if experiment.transfer and not targets:
        raise MednerError("This experiment scores on other corpora. Name them with --target.")
    if targets and not test:
        raise MednerError("A --target is a test set. Leave out it or --no-test.")
    if folds and not experiment.folds:
        raise MednerError("This experiment has one split. Set `folds` in a file of your own to cross-validate.")
    options = options or ReadConfig()
    if any(isinstance(system.config, Config) and system.config.unlabelled for system in experiment.systems):
        options = options.for_annotations()
    corpora = corpora_of(experiment, data, options)[:folds]
    _check_systems(experiment, corpora[0], endpoint)
    others = [target_of(target, options, corpora[0], same_types or {}) for target in targets]
    if len({other.source for other in others}) < len(others):
        raise MednerError("Two of the --target corpora have the same name. Rename one.")
    folder = Path(out or f"experiments/{name}-{corpora[0].name}").expanduser()
    tables = folder / (f"{name}-part" if is_part or folds else name)
    return Plan(experiment, corpora, folder, tables, others, endpoint, test=test)
