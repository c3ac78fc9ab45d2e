"""Starting the small encoder from a large one's character vectors."""

import numpy as np
from jaxtyping import Float

from medner_jax.config import EncoderConfig
from medner_jax.errors import MednerError
from medner_jax.nn.small import small_architecture
from medner_jax.nn.tagger import Params
from medner_jax.weights.pretrained import Pretrained


def shrink_encoder(source: Pretrained, config: EncoderConfig) -> Pretrained:
    """Return a small encoder with the source's vocabulary. Its parameters hold only the character embeddings."""
    sizes = source.architecture
    if config.width > sizes.hidden_size:
        raise MednerError(
            f"The character vectors to start from are {sizes.hidden_size} wide. Lower --encoder.width to that or less."
        )
    architecture = small_architecture(sizes.vocab_size, config.width, config.dilations)
    return Pretrained(architecture, source.vocabulary, character_vectors(source, config.width))


def character_vectors(source: Pretrained, width: int) -> Params:
    """Return the source's character embeddings, reduced to this width, as parameters of a small encoder."""
    encoder = source.params
    table = (encoder["characters"] if source.architecture.is_small else encoder["embeddings"]["word"])["embedding"]
    return {"characters": {"embedding": principal_components(table, width)}}


def principal_components(table: Float[np.ndarray, "V D"], width: int) -> Float[np.ndarray, "V width"]:
    """Project each row onto the table's top `width` principal components, and scale the result to variance 1."""
    centred = table.astype(np.float64) - table.mean(axis=0)
    _, directions = np.linalg.eigh(centred.T @ centred)
    reduced = centred @ directions[:, ::-1][:, :width]
    return (reduced / reduced.std()).astype(np.float32)
