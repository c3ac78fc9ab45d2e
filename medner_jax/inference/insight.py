"""Inspecting a model's attention, gates and transitions on one sentence. This is for study, not for prediction."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float

from medner_jax.encoding.packing import pack_alone
from medner_jax.encoding.pinyin import readings
from medner_jax.encoding.tags import legal_moves, tag_names
from medner_jax.encoding.windows import SPECIAL_TOKENS
from medner_jax.errors import MednerError
from medner_jax.model.export import read_export
from medner_jax.model.locating import find_model
from medner_jax.runtime.compiler import choose_formulation
from medner_jax.text import fold


@dataclass(frozen=True)
class Insight:
    """A model's internal values for one sentence. A field is None if the model lacks that part."""

    characters: str
    readings: list[str]
    """Each character's pinyin in context. Only ChineseBERT takes it as input."""
    attention: Float[np.ndarray, "heads T T"] | None
    """The attention weights of the local branch. Each row is one query character."""
    sentence_gate: Float[np.ndarray, "T D"] | None
    state_gate: Float[np.ndarray, "T D"] | None
    tags: list[str]
    transitions: Float[np.ndarray, "K K"] | None
    """The CRF's transition scores. The row is the earlier tag, and forbidden transitions are NaN."""


def look_inside(model_name: str | Path, text: str) -> Insight:
    model = read_export(find_model(model_name))
    tokens, longest = model.row_encoder().tokenize(text), model.config.model.max_length - SPECIAL_TOKENS
    if not 0 < len(tokens.ids) <= longest:
        raise MednerError(f"Give a sentence of 1 to {longest} characters.")
    watch = partial(
        model.tagger(choose_formulation("float32", "cpu", jax.local_devices()[0])).apply,
        method="emissions",
        mutable="intermediates",
    )
    rows = pack_alone(tokens, model.vocabulary, model.terms)
    _, seen = jax.device_get(jax.jit(watch)({"params": model.params}, rows))
    head = seen["intermediates"].get("head", {})
    attention = head["attention"]["weights"][0][0, :, 1:-1, 1:-1] if "attention" in head else None
    sentence, state = [gate[0, 1:-1] for gate in head["gate"]["gates"][0]] if "gate" in head else (None, None)
    transitions = model.params.get("decoder", {}).get("between")
    if model.config.model.decoder in ("masked_crf", "nested_crf"):
        transitions = np.where(legal_moves(len(model.labels))[1], transitions, np.nan)
    spoken = readings(fold(tokens.characters))
    return Insight(tokens.characters, spoken, attention, sentence, state, tag_names(model.labels), transitions)
