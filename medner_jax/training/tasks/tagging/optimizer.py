"""The tagger's optimizer, with separate learning rates for the encoder, the head, the transitions and the twin."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from medner_jax.config import Config
from medner_jax.training.optimizer import clip_gradients, scheduled_adamw

# The gazetteer's emissions must grow from zero to several units, like the transitions, so they share that rate.
_RATE_OF = {"status": "head", "terms_to_vectors": "head", "terms_to_tags": "decoder"}


def make_optimizer(config: Config, steps: int) -> optax.GradientTransformation:
    train = config.train

    def group(path: tuple, _: jax.Array) -> str:
        if (config.encoder.frozen and path[0].key == "encoder") or (
            config.encoder.freeze_glyphs and path[-2].key == "glyph"
        ):
            return "frozen"
        part = "terms_to_tags" if path[1].key == "terms_to_tags" else path[0].key  # The twin has these too.
        return _RATE_OF.get(part, part)

    def without_frozen(gradients: Any, _: Any) -> Any:
        """Zero the gradients of frozen weights. Otherwise they would count in clipping, and shrink the others."""
        return jax.tree.map_with_path(lambda path, g: jnp.zeros_like(g) if group(path, g) == "frozen" else g, gradients)

    rates = {"encoder": train.encoder_rate, "head": train.head_rate, "decoder": train.transition_rate}
    rates |= {"twin": train.twin_rate} if config.model.twin else {}
    groups = {part: scheduled_adamw(rate, train, steps) for part, rate in rates.items()}
    return optax.chain(
        optax.stateless(without_frozen),
        clip_gradients(train.clip_norm),
        optax.partition(
            {**groups, "frozen": optax.set_to_zero()}, lambda params: jax.tree.map_with_path(group, params)
        ),
    )
