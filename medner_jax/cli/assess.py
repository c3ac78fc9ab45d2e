"""Decide whether each finding in a file is present, who has it, and for how long."""

import argparse
import dataclasses
import json
from collections.abc import Sequence

from medner_jax.cli.options import (
    FORMAT_HELP,
    add_model_options,
    add_overwrite,
    add_reading_options,
    add_status_options,
    load_model,
    new_parser,
    reading_options,
    status_options,
)
from medner_jax.errors import MednerError
from medner_jax.records import Document


def main(argv: list[str]) -> None:
    parser = new_parser("assess", __doc__)
    parser.add_argument("file", metavar="FILE", help="entities from any source; - for standard input")
    add_model_options(parser, optional="use this model's findings, and its learned status if it has one")
    parser.add_argument("--replace", action="store_true", help="assess afresh the entities that have a status")
    parser.add_argument("--score", action="store_true", help="compare with the file's own statuses, and print scores")
    parser.add_argument("--out", metavar="FILE", help="by default, standard output")
    parser.add_argument("--format", metavar="F", help=FORMAT_HELP)
    add_overwrite(parser)
    add_status_options(parser)
    add_reading_options(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.clinical.assessor import assessor_for, without_assessment
    from medner_jax.formats import choose_output
    from medner_jax.inference.stages import StatusStage
    from medner_jax.progress import format_count, say

    output = choose_output(arguments.out, arguments.format, overwrite=arguments.overwrite, inputs=[arguments.file])
    documents = read_entities(arguments)
    status = status_options(arguments)
    recognizer = load_model(arguments, dataclasses.replace(status, findings=())) if arguments.model else None
    if status.source == "none" or (status.source == "learned" and not recognizer):
        raise MednerError("To assess, --status must be auto, rules, or learned with a --model.")
    assessor = assessor_for(documents, status, also=recognizer.findings if recognizer else ())
    if recognizer and (stage := recognizer.find_stage(StatusStage)):
        recognizer = recognizer.with_stages([dataclasses.replace(stage, assessor=assessor)])
    afresh = arguments.replace or arguments.score
    if not afresh and (kept := sum(bool(e.status) for document in documents for e in document.entities)):
        say(f"{format_count(kept, 'entity')} had a status, which is kept. --replace assesses them afresh.")
    given = [without_assessment(document, assessor.is_finding) for document in documents] if afresh else documents
    assessed = list(recognizer.assess(given)) if recognizer else assessor.documents(given)
    if arguments.score:
        _print_scores(documents, assessed)
    else:
        output.write(assessed)


def read_entities(arguments: argparse.Namespace) -> list[Document]:
    from medner_jax.formats import read_all
    from medner_jax.formats.sources import source_name

    documents = read_all(arguments.file, reading_options(arguments))
    if not any(document.annotated for document in documents):
        raise MednerError(f"{source_name(arguments.file)} has no entities. Run `medner predict` on it first.")
    return documents


def _print_scores(gold: Sequence[Document], found: Sequence[Document]) -> None:
    from medner_jax.clinical.labelled import with_implied_statuses
    from medner_jax.evaluation.statuses import count_statuses, summarise_statuses

    scores = summarise_statuses(count_statuses(with_implied_statuses(gold), found))
    if not scores["support"]:
        raise MednerError("The file has no statuses to compare with. Leave out --score.")
    print(json.dumps(scores, indent=2))
