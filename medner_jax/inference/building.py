"""Making a Recognizer from a Model and the user's options."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.knowledge import findings_among
from medner_jax.config import FormulationName, Precision, StatusConfig
from medner_jax.errors import MednerError
from medner_jax.inference.forward import ModelForward
from medner_jax.inference.network import Network, usual_rows
from medner_jax.inference.recognizer import Recognizer
from medner_jax.inference.stages import DictionaryStage, MinScoreStage, Stage, StatusStage
from medner_jax.model.model import Model
from medner_jax.progress import say
from medner_jax.runtime.compiler import choose_formulation, use_compilation_cache
from medner_jax.terms.lexicon import Lexicon


def build_recognizer(
    model: Model,
    *,
    precision: Precision = "auto",
    formulation: FormulationName = "auto",
    batch_size: int | None = None,
    devices: Sequence[Any] | None = None,
    status: StatusConfig | None = None,
    dictionary: Lexicon | None = None,
    min_score: float | None = None,
    network: Network | None = None,
) -> Recognizer:
    """Build a Recognizer. If `network` is given, the precision, formulation, batch size and devices are ignored."""
    status = status or StatusConfig()
    added = [label for label in dictionary.labels if label not in model.labels] if dictionary else []
    if added:
        say(f"The dictionary has types that the model lacks: {', '.join(added)}.")
    labels = (*model.labels, *added)
    findings = status.findings_among(labels) or (*model.findings, *findings_among(added))
    assessor = Assessor(findings, status.rules, status.synonyms)
    stages: list[Stage | None] = [
        DictionaryStage(dictionary, model.config.model.nests) if dictionary else None,
        _status_stage(model, status, assessor),
        _min_score_stage(model, min_score, has_dictionary=bool(dictionary)),
    ]
    network = network or _make_network(model, precision, formulation, batch_size, devices or jax.local_devices())
    forward = ModelForward(model, network.with_params(model.params), assessor.rules)
    return Recognizer(forward, tuple(filter(None, stages)), labels, findings, model.provenance, model.training_texts)


def _status_stage(model: Model, status: StatusConfig, assessor: Assessor) -> StatusStage | None:
    source = model.status_source if status.source == "auto" else status.source
    if source == "learned" and not model.status_labels:
        raise MednerError("This model has not learned statuses, since its training data had none. Use the rules.")
    return None if source == "none" else StatusStage(assessor, is_learned=source == "learned")


def _min_score_stage(model: Model, asked: float | None, *, has_dictionary: bool) -> MinScoreStage | None:
    min_score = model.config.model.min_score if asked is None else asked
    if not 0 <= min_score <= 1:
        raise MednerError(f"The minimum score must be from 0 to 1, not {min_score}.")
    highest = model.calibration(np.ones(1)).item() if model.calibration else 1
    if asked is not None and asked > highest and not has_dictionary:
        raise MednerError(
            f"This model's calibrated scores never pass {math.floor(1000 * highest) / 1000}, so a minimum score "
            f"of {asked} would leave out every entity. Choose a lower one."
        )
    return MinScoreStage(min_score, is_default=asked is None) if min_score else None


def _make_network(
    model: Model, precision: Precision, formulation: FormulationName, rows: int | None, devices: Sequence[Any]
) -> Network:
    if rows is not None and rows < 1:
        raise MednerError(f"The batch size must be at least 1, not {rows}.")
    use_compilation_cache()
    form = choose_formulation(precision, formulation, devices[0])
    return Network(model, form, rows or usual_rows(devices[0], model), devices)
