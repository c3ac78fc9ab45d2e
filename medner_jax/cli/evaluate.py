"""Score a model on annotated texts, and classify its errors."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import medner_jax
from medner_jax.cli.options import (
    add_dictionary_options,
    add_min_score,
    add_model_options,
    add_overwrite,
    add_reading_options,
    add_status_options,
    load_dictionary,
    load_model,
    new_parser,
    reading_options,
)
from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError

_PICTURES = (".png", ".svg", ".pdf")


def main(argv: list[str]) -> None:
    parser = new_parser("evaluate", __doc__)
    add_model_options(parser)
    parser.add_argument("file", metavar="FILE", help="annotated data; of a corpus with splits, its test set")
    parser.add_argument("--train", metavar="FILE", help="the training data, to score seen and unseen mentions apart")
    parser.add_argument("--json", action="store_true", help="print everything as JSON, with scores as fractions")
    parser.add_argument("--report", "--out", metavar="FILE.html", help="write a page on which to browse the errors")
    parser.add_argument("--reliability", metavar="FILE.png", help="plot how often entities of each score are right")
    add_overwrite(parser)
    add_min_score(parser)
    add_dictionary_options(parser)
    add_status_options(parser)
    add_reading_options(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.evaluation.report import describe_scores, report_page
    from medner_jax.files import publishing
    from medner_jax.formats.writers.destination import check_writable, standard_output, utf8_file
    from medner_jax.model.locating import find_model
    from medner_jax.progress import progress_bar
    from medner_jax.records.review import only_reviewed
    from medner_jax.render.tables import format_table, score_rows

    model = find_model(arguments.model)
    report, plot = (name and Path(name).expanduser() for name in (arguments.report, arguments.reliability))
    if plot and plot.suffix.lower() not in _PICTURES:
        raise MednerError(f"--reliability writes {', '.join(_PICTURES)}, so end its name in one of them.")
    if report and plot and report.resolve() == plot.resolve():
        raise MednerError("--report and --reliability need a file each.")
    for path in filter(None, (report, plot)):
        check_writable(
            path,
            overwrite=arguments.overwrite,
            inputs=[*filter(None, (arguments.file, arguments.train)), *arguments.dictionary, model],
        )
    gold = only_reviewed(_load_split(arguments.file, "test", reading_options(arguments)), arguments.file)
    train = _load_split(arguments.train, "train", reading_options(arguments)) if arguments.train else None
    arguments.model = model
    recognizer = load_model(arguments, dictionary=load_dictionary(arguments))

    from medner_jax.inference.scoring import evaluate_recognizer
    from medner_jax.training.earlier import find_training_texts

    recognizer = dataclasses.replace(recognizer, training_texts=find_training_texts(model))

    def watch(results: Iterable) -> Iterable:
        return progress_bar(iterable=results, total=len(gold), unit=" texts", delay=1, leave=False)

    scored, scores = evaluate_recognizer(recognizer, gold, train, watch)
    if report:
        with publishing(report) as scratch, utf8_file(scratch, "w") as file:
            file.writelines(report_page(scores, scored))
    if plot:
        from medner_jax.render.curves import reliability_plot

        with publishing(plot) as scratch:
            reliability_plot(scores["calibration"]).savefig(scratch, format=plot.suffix[1:].lower(), dpi=120)
    with standard_output() as out:
        if arguments.json:
            print(json.dumps(scores, ensure_ascii=False, indent=2), file=out)
        else:
            print(format_table(score_rows(scores)), "", *describe_scores(scores), sep="\n", file=out)


def _load_split(data: str, wanted: str, options: ReadConfig) -> Sequence[medner_jax.Document]:
    from medner_jax.corpora import load_splits
    from medner_jax.progress import say

    splits = load_splits(data, options)
    if len(splits) > 1 and wanted not in splits:
        raise MednerError(f"{data} has {' and '.join(splits)} data, but no {wanted} set. Name one file.")
    split = splits.get(wanted) or next(iter(splits.values()))
    if len(splits) > 1:
        say(f"{wanted}: {split.describe()}")
    if not split.documents:
        raise MednerError(f"{split.source} has no annotated texts to score against.")
    return split.documents
