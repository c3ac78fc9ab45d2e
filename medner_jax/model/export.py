"""The export: a folder that loads with no network, no original encoder and no pickle.

medner.json   format version, settings, encoder sizes, labels, library versions, provenance
vocab.txt     the encoder's vocabulary
terms.json    only with model.terms: the training mentions with their counts, and any word list
params/       the weights in float32, as an Orbax checkpoint
"""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np

from medner_jax.clinical.knowledge import findings_among
from medner_jax.config import Config
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.errors import MednerError
from medner_jax.evaluation.calibration import Calibration
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.files import publishing, read_json, write_json
from medner_jax.model.locating import MANIFEST, TERMS
from medner_jax.model.model import Model
from medner_jax.model.orbax_io import checkpointer, quiet_orbax, summarise_error
from medner_jax.model.provenance import DEMONSTRATION, Provenance
from medner_jax.nn.bert import Architecture
from medner_jax.progress import say
from medner_jax.runtime.devices import start_backend
from medner_jax.text import folding_version

FORMAT_VERSION = 1


def write_export(model: Model, folder: Path) -> None:
    """Write the model as an export. The folder appears only when it is complete."""
    params, terms = jax.device_get(model.params), model.terms.record() if model.terms else None
    # Leave out the user's local paths. The provenance names the encoder and the data instead.
    settings = model.config.settings() | {"out": None, "backup": None, "data": model.provenance.data}
    settings |= {"encoder.name": model.provenance.encoder, "encoder.stand_in": None, "encoder.vectors": None}
    settings |= {"init": model.provenance.init, "teacher": model.provenance.teacher, "unlabelled": ()}
    del settings["formulation"], settings["with_terms"]  # Whoever opens or copies the export chooses these.
    settings["words"] = model.provenance.word_lists or ()
    settings = {key: value for key, value in settings.items() if not key.startswith("read.")}
    manifest = {
        "format_version": FORMAT_VERSION,
        "labels": model.labels,
        "findings": model.findings,
        "status_labels": model.status_labels,
        "calibration": model.calibration and model.calibration._asdict(),
        "about": model.summary(),
        "config": settings,
        "architecture": dataclasses.asdict(model.architecture),
        "versions": _versions(),
        "checksum": checksum(params, _checksum_strings(model, terms)),
        "training_texts": model.training_texts.record(),
    }
    try:
        with publishing(folder.absolute()) as scratch, quiet_orbax():
            scratch.mkdir()
            write_json(scratch / MANIFEST, manifest)
            model.vocabulary.write(scratch / "vocab.txt")
            if terms:
                write_json(scratch / TERMS, terms)
            checkpointer().save(scratch / "params", params)
            # Orbax notes the local path in this marker.
            (scratch / "params" / "commit_success.txt").write_text("Complete.\n", encoding="utf-8")
    except (OSError, ValueError) as error:
        raise MednerError(f"Could not write {folder} ({summarise_error(error)}). Mend that, and run again.") from error


def read_export(folder: Path) -> Model:
    manifest = read_json(folder / MANIFEST)
    require_known_format(manifest, FORMAT_VERSION, folder)
    config = _network_config(manifest.get("config", {}), folder)
    training_texts = TrainingTexts.from_record(manifest.get("training_texts"))
    start_backend()
    try:
        with quiet_orbax():
            params = checkpointer().restore(folder.absolute() / "params")
        labels = tuple(manifest["labels"])
        terms = read_json(folder / TERMS) if config.model.terms else None
        model = Model(
            config,
            Architecture(**manifest["architecture"]),
            Vocabulary.read(folder / "vocab.txt"),
            labels,
            params,
            Provenance.from_record(manifest["about"]),
            manifest["checksum"],
            tuple(manifest.get("findings", findings_among(labels))),
            tuple(manifest.get("status_labels", ())),
            Calibration(**line) if (line := manifest.get("calibration")) else None,
            None if terms is None else Terms.from_record(terms, labels),
            training_texts,
            manifest["about"].get("status", "rules"),
        )
        whole = checksum(params, _checksum_strings(model, terms)) == model.checksum
        trained_with = dict(manifest["versions"])
    except PermissionError:
        raise
    except Exception as error:  # Orbax raises plain Exception for some kinds of damage.
        raise MednerError(f"{folder} is incomplete or damaged ({summarise_error(error)}). Copy it again.") from error
    if not whole:
        raise MednerError(f"{folder} is damaged: its weights, labels, terms or vocabulary have changed. Copy it again.")
    _note_other_versions(trained_with, model)
    if model.provenance.demonstration:
        say(DEMONSTRATION)
    return model


def _network_config(stored: Mapping[str, Any], folder: Path) -> Config:
    """Read only the settings that prediction needs, so that a later release is free to rename training settings."""
    settings = {key: value for key, value in stored.items() if key.startswith(("encoder.", "model."))}
    if unknown := settings.keys() - Config().settings().keys():
        raise MednerError(
            f"{folder} has settings that this medner-jax lacks: {', '.join(sorted(unknown))}. Upgrade it."
        )
    return Config.from_settings(settings)


def require_known_format(stored: dict[str, Any], newest: int, place: Path) -> None:
    found = stored.get("format_version")
    if not isinstance(found, int):
        raise MednerError(f"{place} states no format version, so medner-jax did not write it.")
    if found > newest:
        raise MednerError(
            f"{place} has format version {found}, and this medner-jax reads up to {newest}. Upgrade medner-jax."
        )


def checksum(arrays: Any, words: tuple[str, ...] = ()) -> int:
    """Return the CRC-32 of `words` and a tree's arrays. Orbax detects a missing byte, but not a changed one."""
    total = zlib.crc32("\n".join(words).encode())
    for array in jax.tree.leaves(arrays):
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def _checksum_strings(model: Model, terms: dict[str, Any] | None) -> tuple[str, ...]:
    return (*model.vocabulary.tokens, *model.labels, *([json.dumps(terms)] if terms else []))


def _versions() -> dict[str, str]:
    return {"pypinyin": version("pypinyin"), "folding": folding_version()}


def _note_other_versions(trained_with: dict[str, str], model: Model) -> None:
    reads_sounds = model.architecture.is_chinesebert or model.terms
    for name, installed in _versions().items():
        if trained_with.get(name) != installed and (name != "pypinyin" or reads_sounds):
            say(
                f"This model was trained with {name} {trained_with.get(name)}, and here it is {installed}. "
                "A few characters may be read differently."
            )
