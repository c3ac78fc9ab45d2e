"""Keep the spans that most people marked, and write the disputes for adjudication."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from medner_jax.cli.options import FORMAT_HELP, add_overwrite, add_reading_options, new_parser, reading_options
from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.records import Document

if TYPE_CHECKING:
    from medner_jax.annotation.voting import Ballots, Verdict


def main(argv: list[str]) -> None:
    parser = new_parser("vote", __doc__)
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="one for each person, or one Label Studio export with everyone's work"
    )
    parser.add_argument("--out", metavar="FILE", help="the majority's labels; by default, standard output")
    parser.add_argument("--format", metavar="F", help=FORMAT_HELP)
    parser.add_argument("--disputes", metavar="FILE", help="Label Studio tasks; by default beside --out")
    add_overwrite(parser)
    add_reading_options(parser)
    arguments = parser.parse_intermixed_args(argv)

    from medner_jax.annotation.voting import DISPUTES, ballots_of, verdict_on
    from medner_jax.formats import choose_output
    from medner_jax.formats.writers.outputs import config_beside, write_labelling_config
    from medner_jax.progress import counted, say

    checks = {"overwrite": arguments.overwrite, "inputs": arguments.files}
    output = choose_output(arguments.out, arguments.format, **checks)
    named = arguments.disputes or (output.path and output.path.with_suffix(".disputes.json"))
    disputes = choose_output(named, "label-studio", **checks)
    if named and (not disputes.path or (output.path and disputes.path.resolve() == output.path.resolve())):
        raise MednerError("--disputes needs a file of its own.")
    config = config_beside(disputes, **checks)
    work = _work(arguments.files, reading_options(arguments))
    ballots = ballots_of(work)
    if all(len(each) == 1 for each in ballots):
        raise MednerError("No text was labelled by two people. Texts are paired by their exact wording and dialogue.")
    verdicts = list(map(verdict_on, ballots))
    output.write(verdict.document for verdict in verdicts)
    disputed = [verdict for verdict in verdicts if verdict.disputes]
    if disputes.path and config:
        _write_disputes(disputed, disputes.path)
        write_labelling_config(config, [d for documents in work.values() for d in documents], shown=[DISPUTES])
    _report(ballots, list(work))
    where = f"They are in {disputes.path}" if disputes.path else "--disputes FILE writes them for Label Studio"
    waiting = sum(verdict.is_open for verdict in verdicts)
    say(f"{counted(len(disputed), 'disputed text')}, of which {waiting:,} have no majority and await review. {where}.")


def _work(files: Sequence[str], options: ReadConfig) -> dict[str, list[Document]]:
    from medner_jax.formats import read_all
    from medner_jax.formats.annotated.label_studio import annotators
    from medner_jax.records.review import is_unreviewed

    if len({Path(file).expanduser().resolve() for file in files}) < len(files):
        raise MednerError("A file is named twice, which would give one person two votes.")
    if len(files) > 1:
        stems = [Path(file).stem for file in files]
        names = stems if len(set(stems)) == len(stems) else files
        work = {name: read_all(file, options) for name, file in zip(names, files, strict=True)}
    else:
        people = annotators(files[0], options)
        if len(people) < 2:
            raise MednerError(
                "A vote needs a file from each person, or a Label Studio export with several people's work."
            )
        work = {f"annotator {p}": read_all(files[0], dataclasses.replace(options, annotator=p)) for p in people}
    for name, documents in work.items():
        if not any(document.annotated for document in documents):
            raise MednerError(f"{name} has no labels that a person made, and so has no vote.")
        if waiting := sum(map(is_unreviewed, documents)):
            raise MednerError(f"{name} has {waiting:,} texts whose labels await review. Only people vote.")
    return work


def _write_disputes(verdicts: Sequence["Verdict"], path: Path) -> None:
    from medner_jax.annotation.voting import DISPUTES
    from medner_jax.files import publishing
    from medner_jax.formats.writers.destination import utf8_file
    from medner_jax.formats.writers.label_studio import task_of
    from medner_jax.formats.writers.native import write_array

    def task(verdict: "Verdict") -> dict:
        fields = {**verdict.document.fields, DISPUTES: "; ".join(verdict.disputes)}
        versions = {**verdict.ballots, "majority vote": verdict.document}  # A review begins from the last.
        return task_of(dataclasses.replace(verdict.document, fields=fields), versions)

    with publishing(path) as scratch, utf8_file(scratch, "w") as file:
        write_array(map(task, verdicts), file)


def _report(ballots: Sequence["Ballots"], people: Sequence[str]) -> None:
    from medner_jax.annotation.voting import agreement
    from medner_jax.progress import counted, say

    for (first, second), (texts, counts) in agreement(ballots, people).items():
        score = f"span F1 {100 * counts.scores()['f1']:.1f}" if counts.gold + counts.predicted else "no spans"
        say(f"Agreement of {first} and {second}: {score} on {counted(texts, 'shared text')}.")
    if alone := sum(len(each) == 1 for each in ballots):
        say(f"Texts that only one person labelled, kept as they are: {alone:,}.")
