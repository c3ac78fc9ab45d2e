"""Starting the small encoder from a large one's character vectors."""

import dataclasses

import numpy as np
from jaxtyping import Float

from medner_jax.config import EncoderConfig
from medner_jax.errors import MednerError
from medner_jax.nn.bert import Architecture
from medner_jax.weights.model import Model


def shrunk(source: Model, config: EncoderConfig) -> Model:
    """The same vocabulary under the small encoder. Of its weights, only the character vectors are given."""
    encoder = source.params["encoder"]
    table = (encoder["characters"] if source.architecture.is_small else encoder["embeddings"]["word"])["embedding"]
    if config.width > table.shape[1]:
        raise MednerError(
            f"The character vectors to start from are {table.shape[1]} wide. Lower --encoder.width to that or less."
        )
    architecture = Architecture(
        vocab_size=len(table),
        hidden_size=config.width,
        num_hidden_layers=len(config.dilations),
        num_attention_heads=config.width // 64 if config.width % 64 == 0 else 1,  # For a head that has attention.
        dilations=config.dilations,
    )
    params = {"encoder": {"characters": {"embedding": principal_components(table, config.width)}}}
    return dataclasses.replace(source, architecture=architecture, labels=(), params=params)


def principal_components(table: Float[np.ndarray, "V D"], width: int) -> Float[np.ndarray, "V width"]:
    """Each row along the table's directions of most variance, scaled so that the values' variance is 1."""
    centred = table.astype(np.float64) - table.mean(axis=0)
    _, directions = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ directions[:, ::-1][:, :width]
    return (reduced / reduced.std()).astype(np.float32)
