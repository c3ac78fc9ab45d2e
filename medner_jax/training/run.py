"""A whole run: claim the folder, train unless that is done, export, and score."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from medner_jax.config import Config
from medner_jax.corpora import Corpus, Split
from medner_jax.errors import MednerError
from medner_jax.files import read_json
from medner_jax.formats.writers.native import native_record
from medner_jax.inference import Recognizer
from medner_jax.inference.building import build_recognizer
from medner_jax.model.export import read_export, write_export
from medner_jax.progress import say
from medner_jax.runtime.compiler import choose_formulation, use_compilation_cache
from medner_jax.runtime.devices import training_devices
from medner_jax.runtime.memory import explaining_memory
from medner_jax.training import hosts
from medner_jax.training.fingerprints import input_fingerprints, starting_fingerprints
from medner_jax.training.folder import PLACES, RunFolder
from medner_jax.training.loop import Loop
from medner_jax.training.tasks.tagging.announcing import announce_run, describe_devices
from medner_jax.training.tasks.tagging.scoring import score_split
from medner_jax.training.tasks.tagging.start import Start
from medner_jax.training.tasks.tagging.task import make_tagging_task
from medner_jax.training.tasks.tagging.tuning import tune_on_dev

# A made-up sentence, so that the results hold no patient's text.
_EXAMPLE = "孩子咳嗽三天，昨晚发烧，医生说是支气管炎，开了阿莫西林。"
_LESS_MEMORY = (
    "Pass --train.accumulation 4 (or more) and --train.remat True, which give the same updates in less "
    "memory, or lower --train.batch-size or --model.max-length."
)


def run(config: Config, corpus: Corpus) -> dict[str, Any]:
    """Train or resume a run. Return the contents of `results.json`, with the folder's path under "run"."""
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


def _train(start: Start, corpus: Corpus, folder: RunFolder, devices: Sequence[Any]) -> dict[str, Any]:
    config = start.model.config
    form = choose_formulation(config.precision, config.formulation, devices[0])
    announce_run(start, corpus, folder, devices, form)
    task, scorer = make_tagging_task(start, corpus, devices, form)
    loop = Loop(task, config, folder, devices)
    best, progress = loop.run(start.params, start.shapes), loop.progress
    del loop  # This frees the training state on the devices.
    provenance = dataclasses.replace(
        start.model.provenance,
        train_texts=len(corpus.train.documents),
        unlabelled_texts=len(corpus.unlabelled.documents) if corpus.unlabelled else None,
        train_seconds=round(progress.seconds, 1),
        steps=progress.step,
        best_step=progress.best_step,
        resumed_from_step=progress.resumed_from_step,
        devices=describe_devices(devices),
        precision=form.precision,
    )
    trained = dataclasses.replace(start.model, params=best, provenance=provenance)
    model, dev = tune_on_dev(trained, scorer, progress.best_score)
    hosts.from_leader(lambda: write_export(model, folder.model))
    recognizer = build_recognizer(model, network=scorer.network)
    return _add_missing_scores(model.summary() | {"dev": dev}, config, corpus, recognizer, shared=True)


def _stored_results(config: Config, corpus: Corpus, folder: RunFolder, devices: Sequence[Any]) -> dict[str, Any]:
    """Return a trained run's stored results, and compute any scores that they lack, as after --no-test."""
    results = read_json(folder.results) if folder.results.exists() else {}
    if _splits_to_score(config, corpus).keys() <= results.keys():
        return results
    model = read_export(folder.model)
    own = hosts.own_devices(devices)
    recognizer = build_recognizer(model, precision=config.precision, formulation=config.formulation, devices=own)
    return _add_missing_scores(model.summary() | results, config, corpus, recognizer, shared=False)


def _add_missing_scores(
    results: dict[str, Any], config: Config, corpus: Corpus, recognizer: Recognizer, *, shared: bool
) -> dict[str, Any]:
    lacking = {name: split for name, split in _splits_to_score(config, corpus).items() if name not in results}
    scores = {name: score_split(recognizer, split, shared=shared).scores for name, split in lacking.items()}
    return results | scores | {"findings": list(recognizer.findings), "example": native_record(recognizer(_EXAMPLE))}


def _splits_to_score(config: Config, corpus: Corpus) -> dict[str, Split]:
    return {"dev": corpus.dev} | ({"test": corpus.test} if corpus.test and config.test else {})


def _require_same_on_all_hosts(config: Config, fingerprints: dict[str, str]) -> None:
    settings = {key: value for key, value in config.settings().items() if key not in PLACES}
    found = hosts.gather([settings, fingerprints])
    if any(theirs != found[0] for theirs in found):
        raise MednerError("The hosts were given different settings or data. Run the same command on each.")
