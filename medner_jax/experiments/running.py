"""Running an experiment's systems one after another. Each run has an ordinary run folder, so it can be resumed."""

import dataclasses
import functools
import gc
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from medner_jax.config import Config, StatusConfig
from medner_jax.corpora import Corpus, Split
from medner_jax.errors import MednerError
from medner_jax.evaluation.leakage import TrainingTexts, held_out
from medner_jax.evaluation.scores import count_by_type, span_keys, sum_counts
from medner_jax.experiments.data import convert_for_system, findings_of, keep_presented_symptoms, rename_types
from medner_jax.experiments.design import Experiment, Prompting, System
from medner_jax.experiments.measures import Measures, counts_of
from medner_jax.experiments.prompting import Endpoint, measure_prompting
from medner_jax.experiments.report import Results, write_report
from medner_jax.files import read_json, write_json
from medner_jax.model.locating import MANIFEST
from medner_jax.progress import format_count, say
from medner_jax.records import Document
from medner_jax.training.earlier import earlier_training_texts
from medner_jax.training.inputs import with_other_inputs

_MARKER = "experiment.json"


class Job(NamedTuple):
    system: System
    fold: int
    seed: int
    folder: Path


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    corpora: Sequence[Corpus]
    out: Path
    tables: Path
    """The folder for the tables, inside `out`. Experiments that share their runs have separate table folders."""
    targets: Sequence[Split] = field(default_factory=list)
    endpoint: Endpoint | None = None
    test: bool = True

    def jobs(self) -> list[Job]:
        """List the runs seed by seed, so that an experiment that is stopped early still has a row for each system."""
        systems, jobs = self.experiment.systems, []
        seeds = [1 if isinstance(s.config, Prompting) else s.seeds or self.experiment.seeds for s in systems]
        for seed in range(max(seeds)):
            for fold in range(len(self.corpora)):
                suffix = f"{f'-fold{fold + 1}' if self.experiment.folds else ''}-seed{seed}"
                own = (system for system, count in zip(systems, seeds, strict=True) if seed < count)
                jobs += [Job(system, fold, seed, self.out / "runs" / f"{system.run_name}{suffix}") for system in own]
        return jobs

    def describe(self) -> str:
        runs = {job.folder for job in self.jobs() if isinstance(job.system.config, Config)}
        done = sum((folder / "results.json").exists() for folder in runs)
        prompts = sum(
            len(split.documents)
            for job in self.jobs()
            if isinstance(job.system.config, Prompting)
            for split in self.gold(job.fold).values()
        )
        asking = (
            f", and up to {format_count(prompts, 'request')} to {self.endpoint.url}"
            if prompts and self.endpoint
            else ""
        )
        planned = format_count(len(runs), "training run")
        return f"{self.experiment.title}: {planned} ({done:,} finished){asking}, in {self.out}."

    def gold(self, fold: int) -> dict[str, Split]:
        return self._golds[fold]

    @functools.cached_property
    def _golds(self) -> list[dict[str, Split]]:
        """Return each fold's gold sets, without any system's training texts, so all are scored on the same texts."""
        earlier, golds = TrainingTexts(), []
        for system in self.experiment.systems:
            earlier |= earlier_training_texts(system.config) if isinstance(system.config, Config) else TrainingTexts()
        for corpus in self.corpora:
            own = {"test": corpus.test} if corpus.test and self.test else {"dev": corpus.dev}
            splits = {target.source: target for target in self.targets} or own
            known = earlier | TrainingTexts.of(corpus.train.documents)
            golds.append({name: _without_training_texts(split, known) for name, split in splits.items()})
        return golds


def _without_training_texts(split: Split, known: TrainingTexts) -> Split:
    kept = held_out(split.documents, known.find(split.documents))
    if not kept:
        raise MednerError(f"Every text of {split.source} is a training text too, so nothing can be scored.")
    if left_out := len(split.documents) - len(kept):
        say(f"{split.source}: training texts, left out of the scores: {left_out:,}. `medner evaluate` has both.")
    return Split(split.source, kept)


def run_experiment(plan: Plan) -> tuple[str, list[str]]:
    """Run every job, and return the Markdown report and the names of the runs that failed.

    The report is rewritten after each run. A failed run, such as one whose loss becomes NaN, does not stop the others.
    """
    _prepare_output_folder(plan.out)
    results: Results = {}
    jobs, report, failed = plan.jobs(), "", []
    for number, job in enumerate(jobs, start=1):
        say(f"\n[{number}/{len(jobs)}] {job.system.name}: {job.folder.name}")
        try:
            for name, measures in _run_job(job, plan):
                results.setdefault(name, {}).setdefault(job.system.name, {}).setdefault(job.fold, []).append(measures)
        except MednerError as error:
            say(f"This run failed: {error}")
            failed.append(job.folder.name)
        if results:
            report = write_report(plan.experiment, plan.corpora[0], results, failed, plan.tables)
    return report, failed


def _prepare_output_folder(out: Path) -> None:
    if out.exists() and not (out / _MARKER).is_file() and (out.is_file() or any(out.iterdir())):
        raise MednerError(f"{out} exists and is not an experiment's folder. Choose a new or empty --out.")
    write_json(out / _MARKER, {"format_version": 1})
    (out / ".gitignore").write_text("*\n", encoding="utf-8")


def _run_job(job: Job, plan: Plan) -> Iterator[tuple[str, Measures]]:
    system, corpus, golds = job.system, plan.corpora[job.fold], plan.gold(job.fold)
    if isinstance(system.config, Prompting):
        assert plan.endpoint
        for name, gold in golds.items():
            known = gold.labels if plan.targets else corpus.train.labels
            labels = plan.endpoint.five_of(known) if system.config.types == "five" else known
            yield name, measure_prompting(gold.documents, labels, plan.endpoint, plan.out / "replies")
        return
    # Training scores only the dev set. The gold sets for the table are scored below.
    config = system.config.override({"seed": system.config.seed + job.seed, "out": job.folder, "test": False})
    findings = findings_of(corpus, config)
    config = config.override({"findings": ()}) if system.negation else config
    splits = {name: convert_for_system(system, split, findings) for name, split in corpus.splits.items()}
    _train(config, with_other_inputs(dataclasses.replace(corpus, **splits), config))  # type: ignore[arg-type]
    for name, gold in golds.items():
        identity = [gold.fingerprint(), system.scored, read_json(job.folder / "model" / MANIFEST)["checksum"]]
        kept = job.folder / "measures" / f"{hashlib.sha256(json.dumps(identity).encode()).hexdigest()}.json"
        if not kept.exists():
            write_json(
                kept, dataclasses.asdict(_score_run(job, config, gold, findings, only_gold_types=bool(plan.targets)))
            )
        yield name, Measures(**read_json(kept))


def _train(config: Config, corpus: Corpus) -> None:
    import jax

    from medner_jax.training.run import run

    run(config, corpus)
    jax.clear_caches()  # Each system compiles its own programs, which would otherwise fill the memory.
    gc.collect()


def _score_run(job: Job, config: Config, gold: Split, findings: Sequence[str], *, only_gold_types: bool) -> Measures:
    from medner_jax.inference.building import build_recognizer
    from medner_jax.model.export import read_export
    from medner_jax.runtime.devices import training_devices

    system, model = job.system, read_export(job.folder / "model")
    expected = convert_for_system(system, gold, findings).documents
    if system.scored != "all":
        expected = keep_presented_symptoms(
            convert_for_system(dataclasses.replace(system, negation="chunks"), gold, findings).documents,
            (),
            by_status=True,
        )

    def predicted(fragments: str) -> Sequence[Document]:
        own = dataclasses.replace(model, config=model.config.override({"model.fragments": fragments}))
        by_status = system.scored == "presented by status"
        devices = training_devices(config.device)
        recognizer = build_recognizer(
            own, precision=config.precision, devices=devices, status=None if by_status else StatusConfig(source="none")
        )
        found = list(recognizer.pipe([document.with_entities(()) for document in gold.documents]))
        if system.scored != "all":
            return keep_presented_symptoms(found, findings, by_status=by_status)
        return rename_types(found, {x: x for x in Split("", expected).labels}) if only_gold_types else found

    strict, lenient = predicted("drop"), predicted("keep")
    history = [json.loads(line) for line in (job.folder / "metrics.jsonl").read_text(encoding="utf-8").splitlines()]
    return Measures(
        model.provenance.encoder,
        *counts_of(expected, strict),
        with_fragments=sum_counts(count_by_type(expected, lenient).values()),
        illegal_paths=sum(span_keys(one) != span_keys(other) for one, other in zip(strict, lenient, strict=True)),
        seconds=model.provenance.train_seconds,
        curve=_series(history, "dev_f1"),
        losses=_series(history, "loss"),
    )


def _series(history: Sequence[Mapping[str, float]], name: str) -> list[list[float]]:
    return [[entry["epoch"], entry[name]] for entry in history if name in entry]
