"""Rerun a paper's table, or your own, over seeds or folds."""

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medner_jax.cli.options import add_reading_options, named_settings, new_parser, reading_options
from medner_jax.cli.process import keep_freed_memory
from medner_jax.config import Config
from medner_jax.config.presets import shipped
from medner_jax.errors import MednerError, require_extra
from medner_jax.experiments import Experiment, named_experiment

if TYPE_CHECKING:
    from medner_jax.corpora import Corpus
    from medner_jax.experiments.prompting import Endpoint
    from medner_jax.experiments.running import Plan

# Even --words, and --unlabelled with no --teacher.
_TAKES_ANY_FLAG = Config().override({"encoder.kind": "word2vec", "model.terms": True})
_SET_FOR_EACH_RUN = ("name", "backup")


def main(argv: list[str]) -> None:
    parser = new_parser("experiment", __doc__, epilog="Any setting of `medner train` applies to every system.")
    parser.add_argument(
        "experiment", metavar="NAME|FILE", help=f"a Python file, or {', '.join(shipped('experiments'))}"
    )
    parser.add_argument("--data", default="sample", help="as for `medner train`")
    parser.add_argument("--out", metavar="DIR", help="by default experiments/<name>-<data>; the same command goes on")
    parser.add_argument("--seeds", type=int, metavar="N", help="in place of the experiment's")
    parser.add_argument("--folds", type=int, metavar="N", help="run only the first N folds")
    parser.add_argument("--only", nargs="+", metavar="SYSTEM", help="these rows, by their own or their config's name")
    parser.add_argument("--no-test", action="store_true", help="report dev, as while choosing settings")
    parser.add_argument("--dry-run", action="store_true", help="say what would run, and stop")
    transfer = parser.add_argument_group("transfer")
    transfer.add_argument("--target", nargs="+", default=[], metavar="DATA", help="other corpora to score on, whole")
    transfer.add_argument("--same-types", nargs="+", default=[], metavar="THEIRS=OURS", help="as in sym=symptom")
    llm = parser.add_argument_group("the prompting rows, which send the scored texts to the endpoint that you name")
    llm.add_argument("--llm-url", metavar="URL", help="OpenAI-compatible, ending in /v1; any key is in MEDNER_LLM_KEY")
    llm.add_argument("--llm-model", metavar="NAME")
    llm.add_argument("--llm-max-tokens", type=int, default=1024, metavar="N", help="in a reply (default: 1024)")
    llm.add_argument("--llm-seconds", type=float, default=60, metavar="S", help="to wait for a reply (default: 60)")
    llm.add_argument("--llm-proxy", metavar="URL", help="the system's proxy is not used unless it is named here")
    llm.add_argument("--llm-types", nargs="+", default=[], metavar="TYPE", help="for the row with five types")
    add_reading_options(parser)
    arguments, overrides = parser.parse_known_args(argv)
    plan = _plan(arguments, _chosen(arguments, overrides))

    from medner_jax.experiments.running import run_experiment
    from medner_jax.formats.writers.destination import standard_output
    from medner_jax.progress import say

    say(plan.describe())
    if not arguments.dry_run:
        keep_freed_memory()
        report, failed = run_experiment(plan)
        with standard_output() as out:
            print(report, file=out)
        if report:
            say(f"The tables and convergence.png are in {plan.tables}.")
        if failed:
            raise MednerError(f"These runs failed, for the reasons above: {', '.join(failed)}.")


def _chosen(arguments: argparse.Namespace, overrides: list[str]) -> Experiment:
    from medner_jax.progress import say

    experiment, settings = (
        named_experiment(arguments.experiment),
        named_settings(_TAKES_ANY_FLAG, overrides, "experiment"),
    )
    if fixed := [name for name in _SET_FOR_EACH_RUN if name in settings]:
        raise MednerError(f"--{fixed[0]} belongs to one run, and an experiment has many. Leave it out.")
    known = [name for system in experiment.systems for name in (system.name, system.run_name)]
    if unknown := [name for name in arguments.only or () if name not in known]:
        raise MednerError(f"There is no system {unknown[0]}. There are {', '.join(dict.fromkeys(known[1::2]))}.")
    if any(count is not None and count < 1 for count in (arguments.seeds, arguments.folds)):
        raise MednerError("--seeds and --folds must be at least 1.")
    systems = []
    for system in experiment.systems:
        if arguments.only and not {system.name, system.run_name} & set(arguments.only):
            continue
        if isinstance(config := system.config, Config):
            config = dataclasses.replace(
                config.override(_for_row(settings, config)), read=reading_options(arguments, config.read)
            )
            if config.encoder.kind == "glove" and not config.encoder.vectors:
                say(f"Left out {system.name}: it needs a file of vectors, as --encoder.vectors or in its config.")
                continue
        elif not arguments.llm_url:
            say(f"Left out {system.name}: it needs an endpoint, as --llm-url and --llm-model.")
            continue
        systems.append(dataclasses.replace(system, config=config, seeds=arguments.seeds or system.seeds))
    if not systems:
        raise MednerError("No system is left to run.")
    if settings.get("words") and not any(isinstance(s.config, Config) and s.config.words for s in systems):
        raise MednerError("None of these systems has term features, so none would use --words.")
    if experiment.reference in (None, *(system.name for system in systems)):
        return dataclasses.replace(experiment, systems=systems)
    return dataclasses.replace(experiment, systems=systems, reference=None, published_types={})


def _for_row(settings: dict[str, Any], config: Config) -> dict[str, Any]:
    """A file of vectors is for the GloVe rows, and raw text and word lists for the rows that learn from them."""
    kind = settings.get("encoder.kind", config.encoder.kind)
    uses = {
        "encoder.vectors": kind == "glove",
        "unlabelled": kind == "word2vec" or settings.get("teacher", config.teacher),
        "words": settings.get("model.terms", config.model.terms),
    }
    return {name: value for name, value in settings.items() if uses.get(name, True)}


def _check_rows(experiment: Experiment, corpus: "Corpus", endpoint: "Endpoint | None") -> None:
    """Now, rather than when a row's turn comes."""
    from medner_jax.corpora.words import read_words
    from medner_jax.experiments.data import has_negation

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


def _plan(arguments: argparse.Namespace, experiment: Experiment) -> "Plan":
    from medner_jax.experiments.data import corpora_of, target_of
    from medner_jax.experiments.prompting import Endpoint
    from medner_jax.experiments.running import Plan

    if experiment.transfer and not arguments.target:
        raise MednerError("This experiment scores on other corpora. Name them with --target.")
    if arguments.target and arguments.no_test:
        raise MednerError("A --target is a test set. Leave out it or --no-test.")
    if arguments.folds and not experiment.folds:
        raise MednerError("This experiment has one split. Set `folds` in a file of your own to cross-validate.")
    if not all("=" in pair for pair in arguments.same_types):
        raise MednerError("--same-types takes pairs, as in sym=symptom.")
    caps = (arguments.llm_max_tokens, arguments.llm_seconds, tuple(arguments.llm_types), arguments.llm_proxy)
    endpoint = Endpoint(arguments.llm_url, arguments.llm_model, *caps) if arguments.llm_url else None
    options = reading_options(arguments)
    unlabelled = any(isinstance(s.config, Config) and s.config.unlabelled for s in experiment.systems)
    options = options.for_annotations() if unlabelled else options
    corpora = corpora_of(experiment, arguments.data, options)[: arguments.folds]
    _check_rows(experiment, corpora[0], endpoint)
    renamed = dict(pair.split("=", 1) for pair in arguments.same_types)
    targets = [target_of(data, options, corpora[0], renamed) for data in arguments.target]
    if len({target.source for target in targets}) < len(targets):
        raise MednerError("Two of the --target corpora have the same name. Rename one.")
    name = Path(arguments.experiment).stem
    out = Path(arguments.out or f"experiments/{name}-{corpora[0].name}").expanduser()
    # Part of an experiment does not replace the whole one's tables.
    tables = out / (f"{name}-part" if arguments.only or arguments.folds else name)
    return Plan(experiment, corpora, out, tables, targets, endpoint, test=not arguments.no_test)
