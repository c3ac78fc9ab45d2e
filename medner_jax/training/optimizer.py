"""AdamW with warm-up, linear decay and clipping, and a rate each for encoder, head, transitions and twin."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from medner_jax.config import Config
from medner_jax.nn.tagger import Params

_DECAYED = ("kernel", "embedding", "recurrent", "factors")
# Tag scores from terms must grow from zero to several units, as transitions do.
_RATE_OF = {"status": "head", "terms_to_vectors": "head", "terms_to_tags": "decoder"}


def schedule(peak: float, warmup: float, steps: int) -> optax.Schedule:
    """Rises to `peak`, then falls in a line. The first and last updates are small, but not wasted."""
    rising = max(round(warmup * steps), 1)
    return optax.join_schedules(
        [
            optax.linear_schedule(peak / rising, peak, rising - 1),
            optax.linear_schedule(peak, 0, steps - rising + 1),
        ],
        [rising - 1],
    )


def make_optimizer(config: Config, steps: int) -> optax.GradientTransformation:
    train = config.train

    def decayed(params: Params) -> Params:
        return jax.tree.map_with_path(lambda path, _: path[-1].key in _DECAYED, params)

    def group(path: tuple, _: jax.Array) -> str:
        if (config.encoder.frozen and path[0].key == "encoder") or (
            config.encoder.freeze_glyphs and path[-2].key == "glyph"
        ):
            return "frozen"
        part = "terms_to_tags" if path[1].key == "terms_to_tags" else path[0].key  # The twin has these too.
        return _RATE_OF.get(part, part)

    def without_frozen(gradients: Any, _: Any) -> Any:
        """Before clipping, where they would shrink the others."""
        return jax.tree.map_with_path(lambda path, g: jnp.zeros_like(g) if group(path, g) == "frozen" else g, gradients)

    rates = {"encoder": train.encoder_rate, "head": train.head_rate, "decoder": train.transition_rate}
    rates |= {"twin": train.twin_rate} if config.model.twin else {}
    groups = {
        part: optax.adamw(schedule(rate, train.warmup, steps), weight_decay=train.weight_decay, mask=decayed)
        for part, rate in rates.items()
    }
    return optax.chain(
        optax.stateless(without_frozen),
        _clip(train.clip_norm),
        optax.partition(
            {**groups, "frozen": optax.set_to_zero()}, lambda params: jax.tree.map_with_path(group, params)
        ),
    )


def _clip(limit: float) -> optax.GradientTransformation:
    """`optax.clip_by_global_norm` divides, which XLA gives a pass of its own over all weights. A product fuses."""
    return optax.stateless(
        lambda gradients, _: optax.tree.scale(limit / jnp.maximum(optax.tree.norm(gradients), limit), gradients)
    )
