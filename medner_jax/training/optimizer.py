"""The parts from which a task builds its optimizer."""

import jax
import jax.numpy as jnp
import optax

from medner_jax.config import TrainConfig
from medner_jax.nn.tagger import Params

_DECAYED = ("kernel", "embedding", "recurrent", "factors")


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


def scheduled_adamw(rate: float, train: TrainConfig, steps: int) -> optax.GradientTransformation:
    """AdamW with warm-up and linear decay. Biases, norms and transitions get no weight decay."""

    def is_decayed(params: Params) -> Params:
        return jax.tree.map_with_path(lambda path, _: path[-1].key in _DECAYED, params)

    return optax.adamw(schedule(rate, train.warmup, steps), weight_decay=train.weight_decay, mask=is_decayed)


def clip_gradients(limit: float) -> optax.GradientTransformation:
    """`optax.clip_by_global_norm` divides, which XLA gives a pass of its own over all weights. A product fuses."""
    return optax.stateless(
        lambda gradients, _: optax.tree.scale(limit / jnp.maximum(optax.tree.norm(gradients), limit), gradients)
    )
