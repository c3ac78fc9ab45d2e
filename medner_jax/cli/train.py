"""Train a tagger, or resume an interrupted run."""

import argparse
import dataclasses
from typing import Any

from medner_jax.cli.options import add_reading_options, named_settings, new_parser, quote_command, reading_options
from medner_jax.cli.process import keep_freed_memory
from medner_jax.config import Config
from medner_jax.config.presets import preset


def main(argv: list[str]) -> None:
    parser = new_parser(
        "train",
        __doc__,
        add_help=False,
        usage="%(prog)s --config FILE|NAME [--data DATA] [--out RUN] [options]",
    )
    parser.add_argument(
        "--config",
        default="ours",
        metavar="FILE|NAME",
        help="a config file, or a shipped one (default: ours)",
    )
    parser.add_argument("--no-test", action="store_true", help="report dev alone, as while choosing settings")
    parser.add_argument("--machine-labels", action="store_true", help="train on labels that await review too")
    parser.add_argument("--with-terms", action="store_true", help="let --backup copy the mentions that a model stores")
    add_reading_options(parser)
    cluster = parser.add_argument_group("several hosts (found without these under Slurm and on TPU pods)")
    cluster.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    cluster.add_argument("--processes", type=int, metavar="N")
    cluster.add_argument("--process-id", type=int, metavar="I", help="from 0")
    arguments, overrides = parser.parse_known_args(argv)
    if {"-h", "--help"} & set(overrides):
        print(parser.format_help())
    config = _config(arguments, overrides)

    from medner_jax.training.inputs import corpus_for

    corpus = corpus_for(config)
    keep_freed_memory()

    from medner_jax.training import hosts
    from medner_jax.training.run import run

    hosts.join(arguments.coordinator, arguments.processes, arguments.process_id, device=config.device)
    results = run(config, corpus)
    if hosts.is_leader():
        _print_results(results)


def _config(arguments: argparse.Namespace, overrides: list[str]) -> Config:
    base = preset(arguments.config)
    config = base.override(named_settings(base, overrides, "train"))
    return dataclasses.replace(
        config,
        test=config.test and not arguments.no_test,
        machine_labels=config.machine_labels or arguments.machine_labels,
        with_terms=config.with_terms or arguments.with_terms,
        read=reading_options(arguments, config.read),
    )


def _headline(split: str, scores: dict[str, Any]) -> str:
    return f"{split} F1 {100 * scores['f1']:.1f}" if scores["support"] else f"no entities to score in {split}"


def _print_results(results: dict[str, Any]) -> None:
    from medner_jax.evaluation.report import describe_leakage, describe_status
    from medner_jax.formats.writers.destination import standard_output
    from medner_jax.formats.writers.native import from_native_record
    from medner_jax.model.provenance import DEMONSTRATION
    from medner_jax.render.tables import format_table, score_rows
    from medner_jax.render.terminal import highlight_text, wants_colour

    splits = [split for split in ("dev", "test") if split in results]
    scores = ", ".join(_headline(split, results[split]) for split in splits)
    inputs = " and ".join(
        [f"the encoder {results['encoder']}", *(f"the word list {name}" for name in results.get("word_lists", ()))]
    )
    with standard_output() as out:
        paragraphs = [
            f"Scores on {splits[-1]}:\n{format_table(score_rows(results[splits[-1]]))}",
            f"{scores}, with {inputs}, trained in {results['train_seconds'] / 60:.1f} min.",
            "\n".join(f"{split}: {left_out}" for split in splits if (left_out := describe_leakage(results[split]))),
            describe_status(status) if (status := results[splits[-1]].get("status")) else "",
            DEMONSTRATION if results["demonstration"] else "",
            highlight_text(from_native_record(results["example"]), colour=wants_colour(out)),
            "Next, try:\n  "
            + quote_command("medner", "predict", results["run"], "--text", "最近胃痛，能吃奥美拉唑吗？"),
        ]
        print("", *filter(None, paragraphs), sep="\n\n", file=out)
