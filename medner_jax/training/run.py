"""A whole run: claim the folder, train unless that is done, export, and score."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from medner_jax.clinical.labelled import with_implied_statuses
from medner_jax.config import Config
from medner_jax.corpora import Corpus, Split
from medner_jax.errors import MednerError
from medner_jax.evaluation.calibration import Outcome, fitted, outcomes
from medner_jax.evaluation.leakage import held_out
from medner_jax.evaluation.scores import pooled
from medner_jax.files import read_json
from medner_jax.formats.writers.native import native_record
from medner_jax.inference import Recognizer
from medner_jax.inference.network import Network, usual_rows
from medner_jax.inference.scoring import run_over, scores_of
from medner_jax.model.export import read_export, write_export
from medner_jax.model.model import Model
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.tagger import Params
from medner_jax.progress import counted, say
from medner_jax.records import independent_units
from medner_jax.runtime.compiler import choose_formulation, use_compilation_cache
from medner_jax.runtime.devices import training_devices
from medner_jax.runtime.memory import explaining_memory
from medner_jax.training import hosts
from medner_jax.training.fingerprints import input_fingerprints, starting_fingerprints
from medner_jax.training.folder import PLACES, RunFolder
from medner_jax.training.loop import Loop, Task
from medner_jax.training.step import Loss
from medner_jax.training.tasks.tagging.batches import Batches, make_examples
from medner_jax.training.tasks.tagging.distillation import taught
from medner_jax.training.tasks.tagging.start import Start

_EXAMPLE = "孩子咳嗽三天，昨晚发烧，医生说是支气管炎，开了阿莫西林。"  # Ours, so that results hold no patient's text.
_LESS_MEMORY = (
    "Pass --train.accumulation 4 (or more) and --train.remat True, which give the same updates in less "
    "memory, or lower --train.batch-size or --model.max-length."
)


class _Scored(NamedTuple):
    scores: dict[str, Any]
    outcomes: list[Outcome]


def run(config: Config, corpus: Corpus) -> dict[str, Any]:
    """Returns what `results.json` holds, with the folder under "run"."""
    hosts.join(device=config.device)
    use_compilation_cache()
    devices = training_devices(config.device)
    out = Path(config.out or f"runs/{config.name}-{corpus.name}").expanduser()
    folder = RunFolder(out, Path(config.backup).expanduser() if config.backup else None)
    fingerprints = input_fingerprints(config, corpus)
    _require_same_on_all_hosts(config, fingerprints)
    fingerprints |= hosts.from_leader(lambda: starting_fingerprints(config))
    try:
        resumed_encoder = hosts.from_leader(lambda: folder.claim(config, fingerprints))
        if hosts.from_leader(lambda: folder.is_trained):
            say(f"{folder.path} has finished training.")
            results = hosts.from_leader(lambda: _stored_results(config, corpus, folder, devices))
        else:
            start = Start(config, corpus, resumed_encoder)
            hosts.from_leader(lambda: folder.begin(config, fingerprints, start.encoder))
            with explaining_memory(_LESS_MEMORY):
                results = _train(start, corpus, folder, devices)
        hosts.from_leader(lambda: folder.finish(results, fingerprints))
    finally:
        folder.release()
    return {name: value for name, value in results.items() if config.test or name != "test"} | {"run": str(folder.path)}


def tagging_loss(model: Model, form: Formulation) -> Loss:
    tagger = model.tagger(form)
    return lambda params, part, key: tagger.apply({"params": params}, *part, method="loss", rngs={"dropout": key})  # type: ignore[return-value]


def _train(start: Start, corpus: Corpus, folder: RunFolder, devices: Sequence[Any]) -> dict[str, Any]:
    model, config = start.model, start.model.config
    form = choose_formulation(config.precision, config.formulation, devices[0])
    _announce(start, corpus, folder, devices, form)
    own = hosts.own_devices(devices)
    local = [devices.index(device) for device in own]
    examples = make_examples(corpus.train.documents, model)
    if corpus.unlabelled and config.teacher:
        labelled = taught(corpus.unlabelled.documents, config, model.labels, own)
        examples = examples * config.train.gold_repeats + make_examples(labelled, model, gave_terms=False)
    batches = Batches(examples, model, devices=len(devices), local=local, one_shape=form.for_accelerator)
    epochs, steps = counted(batches.epochs, "epoch"), counted(batches.steps_per_epoch, "step")
    say(f"plan       {epochs} of {steps}, {counted(config.train.batch_size, 'window')} a step")
    # Scoring shares the devices with the training state, so it shrinks with a step's rows too.
    rows = min(usual_rows(devices[0], model), 4 * batches.shapes[-1][0])
    network = Network(model, form, rows, own)
    if form.for_accelerator:
        network.compile_one_shape_ahead(start.shapes)
    recognizer = Recognizer(model, network=network, min_score=0)
    on_dev: dict[float, _Scored] = {}

    def dev_metric(params: Params) -> dict[str, float]:
        recognizer.use(params)
        scored = _score(recognizer, corpus.dev, shared=True)
        scores = scored.scores
        recognizer.use({})  # Training needs the memory.
        metric = {name: scores[name] for name in ("f1", "precision", "recall")}
        if model.status_labels and "status" in scores:
            metric = {"f1_with_status": scores["status"]["end_to_end"]["f1"]} | metric
        on_dev[next(iter(metric.values()))] = scored
        return metric

    # Matplotlib's own fonts have no Chinese.
    title = " · ".join(name for name in (config.name, corpus.name, model.about["encoder"]) if name.isascii())
    loop = Loop(Task(tagging_loss(model, form), batches, dev_metric, title, form), config, folder, devices)
    best, progress = loop.run(start.params, start.shapes), loop.progress
    del loop
    about = model.about | {
        "train_texts": len(corpus.train.documents),
        **({"unlabelled_texts": len(corpus.unlabelled.documents)} if corpus.unlabelled else {}),
        "train_seconds": round(progress.seconds, 1),
        "steps": progress.step,
        "best_step": progress.best_step,
        "resumed_from_step": progress.resumed_from_step,
        "devices": _describe(devices),
        "precision": form.precision,
    }
    recognizer.use(best)
    # A resumed run may have found its best weights before this process began.
    dev, seen = on_dev.get(progress.best_score) or _score(recognizer, corpus.dev, shared=True)
    calibration = recognizer.predictor.calibration = fitted(seen) if dev["support"] else None
    # Dropping an entity raises F1 only if its calibrated score is below half of F1.
    recognizer.min_score = min(config.model.min_score, round(dev["f1"] / 2, 2))
    if to_rules := model.status_labels and _rules_are_better(dev):
        about["status"] = recognizer.status_source = "rules"
    if to_rules or recognizer.min_score:
        dev = _score(recognizer, corpus.dev, shared=True).scores
    final = config.override({"model.min_score": recognizer.min_score})
    trained = dataclasses.replace(model, config=final, params=best, about=about, calibration=calibration)
    hosts.from_leader(lambda: write_export(trained, folder.model))
    return _completed(about | {"dev": dev}, config, corpus, recognizer, shared=True)


def _rules_are_better(dev: dict[str, Any]) -> bool:
    """With no statuses on dev, nothing shows that the learned ones can be trusted."""
    learned, ruled = (
        (dev["status"][name]["macro_f1"] for name in ("gold_spans", "rules")) if "status" in dev else (0, 1)
    )
    if ruled > learned:
        say("On dev the learned status does not beat the rules, so the rules stay the default. See predict --status.")
    return ruled > learned


def _stored_results(config: Config, corpus: Corpus, folder: RunFolder, devices: Sequence[Any]) -> dict[str, Any]:
    """The results of a trained run, with any score that it still lacks, as after --no-test."""
    results = read_json(folder.results) if folder.results.exists() else {}
    if _scored(config, corpus).keys() <= results.keys():
        return results
    model = read_export(folder.model)
    own = hosts.own_devices(devices)
    recognizer = Recognizer(model, precision=config.precision, formulation=config.formulation, devices=own)
    return _completed(model.about | results, config, corpus, recognizer, shared=False)


def _completed(
    results: dict[str, Any], config: Config, corpus: Corpus, recognizer: Recognizer, *, shared: bool
) -> dict[str, Any]:
    lacking = {name: split for name, split in _scored(config, corpus).items() if name not in results}
    scores = {name: _score(recognizer, split, shared=shared).scores for name, split in lacking.items()}
    return results | scores | {"findings": list(recognizer.findings), "example": native_record(recognizer(_EXAMPLE))}


def _scored(config: Config, corpus: Corpus) -> dict[str, Split]:
    return {"dev": corpus.dev} | ({"test": corpus.test} if corpus.test and config.test else {})


def _score(recognizer: Recognizer, split: Split, *, shared: bool = False) -> _Scored:
    """Through the same path as `predict`. If `shared`, each host takes a share of the consultations."""
    gold = with_implied_statuses(split.documents)
    units = independent_units(gold)[jax.process_index() :: jax.process_count()] if shared else [range(len(gold))]
    trained_on = recognizer.model.training_texts.find(gold)
    own, known = [gold[i] for unit in units for i in unit], [trained_on[i] for unit in units for i in unit]
    predicted, tallies = run_over(recognizer, own, known)
    found: list[Any] = [tallies, outcomes(held_out(own, known), held_out(predicted, known))]
    shares = hosts.gather(found) if shared else [found]
    parts: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for share, _ in shares:
        for name, by_type in share.items():
            for label, counts in by_type.items():
                parts[name][label].append(counts)
    total = {
        name: {label: pooled(parts[name][label]) for label in sorted(parts[name])}
        for name in ["spans", "all_texts", *parts]
    }
    return _Scored(
        scores_of(total, recognizer, sum(trained_on)), [(score, right) for _, seen in shares for score, right in seen]
    )


def _require_same_on_all_hosts(config: Config, fingerprints: dict[str, str]) -> None:
    settings = {key: value for key, value in config.settings().items() if key not in PLACES}
    found = hosts.gather([settings, fingerprints])
    if any(theirs != found[0] for theirs in found):
        raise MednerError("The hosts were given different settings or data. Run the same command on each.")


def _describe(devices: Sequence[Any]) -> str:
    where = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    return f"{len(devices)} × {devices[0].device_kind}{where}"


def _describe_findings(model: Model) -> str:
    if not model.findings:
        return "none of the types is a known finding, so none gets a status; name yours with --findings"
    return ", ".join(
        f"{name} (status {'learned' if name in model.status_labels else 'by rules'})" for name in model.findings
    )


def _announce(start: Start, corpus: Corpus, folder: RunFolder, devices: Sequence[Any], form: Formulation) -> None:
    facts = {
        "run": str(folder.path),
        "devices": _describe(devices)
        + (", in the accelerator formulation" if form.on_cpu and form.for_accelerator else ""),
        "precision": form.precision,
        "encoder": start.model.about["encoder"] if start.model.architecture.is_small else start.encoder,
    }
    facts |= {name: split.describe() for name, split in corpus.splits.items()}
    if corpus.unlabelled:
        facts["unlabelled"] = corpus.unlabelled.describe()
    if teacher := start.model.config.teacher:
        facts["teacher"] = teacher
    facts["types"] = ", ".join(start.model.labels)
    if terms := start.model.terms:
        facts["terms"] = f"{len(terms.mentions):,} mentions from train, which the model stores"
        if terms.words:
            facts["words"] = f"{len(terms.words):,} from {', '.join(start.model.about['word_lists'])}, stored too"
    facts["findings"] = _describe_findings(start.model)
    for name, fact in facts.items():
        say(f"{name:<10} {fact}")
    for name, split in corpus.splits.items():
        if name != "train" and (count := sum(start.model.training_texts.find(split.documents))):
            say(f"Of the {name} texts, {count:,} are training texts too, and are left out of the scores.")
        if unseen := set(split.labels) - set(start.model.labels):
            say(f"These {name} types are not in train, and will count as missed: {', '.join(sorted(unseen))}.")
