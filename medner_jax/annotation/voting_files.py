"""Voting over several people's files. This is what `medner vote` does."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from medner_jax.annotation.voting import DISPUTES, Ballots, Verdict, agreement, collect_ballots, decide_vote
from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.files import publishing
from medner_jax.formats.annotated.label_studio import annotators
from medner_jax.formats.sources import read_all
from medner_jax.formats.writers.destination import utf8_file
from medner_jax.formats.writers.label_studio import task_of
from medner_jax.formats.writers.native import write_array
from medner_jax.formats.writers.outputs import choose_output, config_beside, write_labelling_config
from medner_jax.progress import format_count, say
from medner_jax.records import Document
from medner_jax.records.review import is_unreviewed


def vote_on_files(
    files: Sequence[str],
    out: str | Path | None = None,
    *,
    format: str | None = None,
    disputes: str | Path | None = None,
    overwrite: bool = False,
    options: ReadConfig | None = None,
) -> list[Verdict]:
    """Write the majority's labels to `out`, and the disputes as Label Studio tasks, by default next to `out`."""
    output = choose_output(out, format, overwrite=overwrite, inputs=files)
    named = disputes or (output.path and output.path.with_suffix(".disputes.json"))
    tasks = choose_output(named, "label-studio", overwrite=overwrite, inputs=files)
    if named and (not tasks.path or (output.path and tasks.path.resolve() == output.path.resolve())):
        raise MednerError("--disputes needs a file of its own.")
    config = config_beside(tasks, overwrite=overwrite, inputs=files)
    work = _read_each_persons_work(files, options or ReadConfig())
    ballots = collect_ballots(work)
    if all(len(each) == 1 for each in ballots):
        raise MednerError("No text was labelled by two people. Texts are paired by their exact wording and dialogue.")
    verdicts = list(map(decide_vote, ballots))
    output.write(verdict.document for verdict in verdicts)
    disputed = [verdict for verdict in verdicts if verdict.disputes]
    if tasks.path and config:
        _write_disputes(disputed, tasks.path)
        write_labelling_config(config, [d for documents in work.values() for d in documents], shown=[DISPUTES])
    _report_agreement(ballots, list(work))
    where = f"They are in {tasks.path}" if tasks.path else "--disputes FILE writes them for Label Studio"
    waiting = sum(verdict.is_open for verdict in verdicts)
    say(
        f"{format_count(len(disputed), 'disputed text')}, of which {waiting:,} have no majority and await review. "
        f"{where}."
    )
    return verdicts


def _read_each_persons_work(files: Sequence[str], options: ReadConfig) -> dict[str, list[Document]]:
    """Return each voter's documents, by name."""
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


def _write_disputes(verdicts: Sequence[Verdict], path: Path) -> None:

    def task(verdict: Verdict) -> dict:
        fields = {**verdict.document.fields, DISPUTES: "; ".join(verdict.disputes)}
        versions = {**verdict.ballots, "majority vote": verdict.document}  # Review starts from the last version.
        return task_of(dataclasses.replace(verdict.document, fields=fields), versions)

    with publishing(path) as scratch, utf8_file(scratch, "w") as file:
        write_array(map(task, verdicts), file)


def _report_agreement(ballots: Sequence[Ballots], people: Sequence[str]) -> None:

    for (first, second), (texts, counts) in agreement(ballots, people).items():
        score = f"span F1 {100 * counts.scores()['f1']:.1f}" if counts.gold + counts.predicted else "no spans"
        say(f"Agreement of {first} and {second}: {score} on {format_count(texts, 'shared text')}.")
    if alone := sum(len(each) == 1 for each in ballots):
        say(f"Texts that only one person labelled, kept as they are: {alone:,}.")
