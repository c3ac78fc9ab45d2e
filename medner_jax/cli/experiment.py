"""Run a paper's experiment, or your own, over several seeds or folds."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medner_jax.cli.options import (
    add_reading_options,
    given_reading_options,
    named_settings,
    new_parser,
    positive,
    reading_options,
)
from medner_jax.cli.process import keep_freed_memory
from medner_jax.config import Config
from medner_jax.config.presets import list_shipped_files
from medner_jax.errors import MednerError
from medner_jax.experiments import named_experiment

if TYPE_CHECKING:
    from medner_jax.experiments.running import Plan

# A base config for which every flag is valid, including --words, and --unlabelled without --teacher.
_TAKES_ANY_FLAG = Config().override({"encoder.kind": "word2vec", "model.terms": True})


def main(argv: list[str]) -> None:
    parser = new_parser("experiment", __doc__, epilog="Any setting of `medner train` applies to every system.")
    parser.add_argument(
        "experiment", metavar="NAME|FILE", help=f"a Python file, or {', '.join(list_shipped_files('experiments'))}"
    )
    parser.add_argument("--data", default="sample", help="as for `medner train`")
    parser.add_argument("--out", metavar="DIR", help="by default experiments/<name>-<data>; the same command goes on")
    parser.add_argument("--seeds", type=positive, metavar="N", help="in place of the experiment's")
    parser.add_argument("--folds", type=positive, metavar="N", help="run only the first N folds")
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
    plan = _plan(arguments, named_settings(_TAKES_ANY_FLAG, overrides, "experiment"))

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
            say(f"The tables and any plot are in {plan.tables}.")
        if failed:
            raise MednerError(f"These runs failed, for the reasons above: {', '.join(failed)}.")


def _plan(arguments: argparse.Namespace, settings: dict[str, Any]) -> "Plan":
    from medner_jax.experiments.planning import choose_systems, plan_experiment
    from medner_jax.experiments.prompting import Endpoint

    if not all("=" in pair for pair in arguments.same_types):
        raise MednerError("--same-types takes pairs, as in sym=symptom.")
    caps = (arguments.llm_max_tokens, arguments.llm_seconds, tuple(arguments.llm_types), arguments.llm_proxy)
    endpoint = Endpoint(arguments.llm_url, arguments.llm_model, *caps) if arguments.llm_url else None
    reading = {f"read.{name}": value for name, value in given_reading_options(arguments).items()}
    experiment = choose_systems(
        named_experiment(arguments.experiment),
        settings | reading,
        only=arguments.only or (),
        seeds=arguments.seeds,
        has_endpoint=bool(endpoint),
    )
    return plan_experiment(
        experiment,
        arguments.data,
        name=Path(arguments.experiment).stem,
        out=arguments.out,
        options=reading_options(arguments),
        folds=arguments.folds,
        targets=arguments.target,
        same_types=dict(pair.split("=", 1) for pair in arguments.same_types),
        endpoint=endpoint,
        test=not arguments.no_test,
        is_part=bool(arguments.only),
    )
