"""An experiment's tables, as Markdown, LaTeX and CSV, and its convergence plot."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from medner_jax.config import Config
from medner_jax.corpora import Corpus
from medner_jax.evaluation.scores import Counts, sum_counts
from medner_jax.experiments.design import Experiment
from medner_jax.experiments.measures import Measures, difference
from medner_jax.files import publishing
from medner_jax.render.tables import Cell, Interval, Spread, as_csv, as_latex, as_markdown

Runs = dict[int, list[Measures]]
"""Maps each fold to its runs, one for each seed."""
Results = dict[str, dict[str, Runs]]
"""Maps the name of a gold set, and then the name of a system, to that system's runs."""

_PUBLISHED = "Paper's F1 (another corpus and encoder)"
_SCORES = {"P": "precision", "R": "recall", "F1": "f1"}


def write_report(experiment: Experiment, corpus: Corpus, results: Results, failed: Sequence[str], out: Path) -> str:
    reference = experiment.reference or experiment.systems[0].name
    systems = [row for gold, own in results.items() for row in _system_rows(experiment, gold, own, reference)]
    types = [row for gold, own in results.items() for row in _type_rows(experiment, gold, own.get(reference, {}))]
    systems = (
        [row | {"Scored on": f"{row['Scored on']} (demonstration)"} for row in systems]
        if corpus.is_demonstration
        else systems
    )
    notes = [
        f"Data: {corpus.name}. Strict span scores in percent: the mean ± population deviation over runs.",
        f"ΔF1 is the difference from {reference}, with its 95% paired-bootstrap interval over texts and seeds. "
        "With one run, it shows the noise of the test set but not that of training.",
        "F1 with fragments counts ill-formed runs of tags as entities; illegal paths are the texts that have one.",
        f"The paper's figures are from another corpus and encoder ({experiment.published_on}), so they are no target."
        if any(_PUBLISHED in row for row in systems)
        else "",
        *(
            f"{system.name} used the word lists {', '.join(Path(name).name for name in system.config.words)}."
            for system in experiment.systems
            if isinstance(system.config, Config) and system.config.words
        ),
        f"These runs failed, and are not in the means: {', '.join(failed)}." if failed else "",
        "The data is the model-written, model-labelled sample, so the scores say little about real text."
        if corpus.is_demonstration
        else "",
    ]
    caption = " ".join(filter(None, notes))
    markdown = f"# {experiment.title}\n\n{as_markdown(systems)}\n{caption}\n"
    files = {
        "results.md": markdown + (f"\n## Each type, for {reference}\n\n{as_markdown(types)}" if types else ""),
        "results.tex": as_latex(systems, f"{experiment.title}. {caption}"),
        "results.csv": as_csv(systems),
        "types.tex": as_latex(types, f"Each type, for {reference}."),
        "types.csv": as_csv(types),
    }
    for name, content in files.items():
        with publishing(out / name) as scratch:
            scratch.write_text(content, encoding="utf-8", newline="")
    _plot(experiment.title, next(iter(results.values())), out / "convergence.png")
    return markdown


def _spread(values: Sequence[float]) -> Spread:
    return Spread(100 * statistics.fmean(values), 100 * statistics.pstdev(values) if len(values) > 1 else None)


def _scores(counts: Sequence[Sequence[int]]) -> dict[str, Cell]:
    return {title: _spread([Counts(*own).scores()[name] for own in counts]) for title, name in _SCORES.items()}


def _system_rows(
    experiment: Experiment, gold: str, results: Mapping[str, Runs], reference: str
) -> Iterator[dict[str, Cell]]:
    for system in (system for system in experiment.systems if system.name in results):
        runs = [run for fold in results[system.name].values() for run in fold]
        row: dict[str, Cell] = {"System": system.name, "Scored on": gold}
        row |= {"Encoder": ", ".join(dict.fromkeys(run.encoder for run in runs)), "Runs": len(runs)}
        row |= _scores([sum_counts(run.units) for run in runs])
        theirs = results.get(reference, {})
        folds = [(own, theirs[fold]) for fold, own in results[system.name].items() if fold in theirs]
        # The paired bootstrap needs the same gold entities, which a system that is scored on five types lacks.
        if system.name != reference and folds and all(_gold_counts(a[0]) == _gold_counts(b[0]) for a, b in folds):
            row["ΔF1"] = Interval(*(100 * value for value in difference(folds)))
        if lenient := [run.with_fragments for run in runs if run.with_fragments]:
            row["F1 with fragments"] = _scores(lenient)["F1"]
            row["Illegal paths"] = round(statistics.fmean(run.illegal_paths or 0 for run in runs), 1)
            row["Minutes"] = round(statistics.fmean(run.seconds or 0 for run in runs) / 60, 1)
        row |= {name.capitalize(): sum(run.notes[name] for run in runs) for name in runs[0].notes}
        yield row | ({_PUBLISHED: system.published} if system.published else {})


def _gold_counts(run: Measures) -> list[int]:
    return [gold for _, _, gold in run.units]


def _type_rows(experiment: Experiment, gold: str, folds: Runs) -> Iterator[dict[str, Cell]]:
    runs = [run for fold in folds.values() for run in fold]
    for label in sorted({label for run in runs for label in run.types}):
        counts = [run.types.get(label, (0, 0, 0)) for run in runs]
        entities = sum(fold[0].types.get(label, (0, 0, 0))[2] for fold in folds.values())
        row: dict[str, Cell] = {"Type": label, "Scored on": gold, "Entities": entities, **_scores(counts)}
        published = experiment.published_types.get(label)
        yield row | ({} if published is None else {_PUBLISHED: published})


def _plot(title: str, results: Mapping[str, Runs], path: Path) -> None:
    from medner_jax.render.curves import plot_convergence

    runs = {name: [run for fold in folds.values() for run in fold if run.curve] for name, folds in results.items()}
    series = {name: ([run.curve for run in own], [run.losses for run in own]) for name, own in runs.items() if own}
    if series:
        with publishing(path) as scratch:
            plot_convergence(series, title).savefig(scratch, format="png", dpi=120)
