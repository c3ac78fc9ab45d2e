"""The parts from which a task builds its optimizer."""

import jax
import jax.numpy as jnp
import optax

from medner_jax.config import TrainConfig
from medner_jax.nn.tagger import Params

_DECAYED = ("kernel", "embedding", "recurrent", "factors")


def schedule(peak: float, warmup: float, steps: int) -> optax.Schedule:
    """Return a schedule that rises linearly to `peak` and then decays linearly. No step has a rate of zero."""
    rising = max(round(warmup * steps), 1)
    return optax.join_schedules(
        [
            optax.linear_schedule(peak / rising, peak, rising - 1),
            optax.linear_schedule(peak, 0, steps - rising + 1),
        ],
        [rising - 1],
    )


def scheduled_adamw(rate: float, train: TrainConfig, steps: int) -> optax.GradientTransformation:
    """Return AdamW with warm-up and linear decay. Biases, norms and transitions get no weight decay."""

    def is_decayed(params: Params) -> Params:
        return jax.tree.map_with_path(lambda path, _: path[-1].key in _DECAYED, params)

    return optax.adamw(schedule(rate, train.warmup, steps), weight_decay=train.weight_decay, mask=is_decayed)


def clip_gradients(limit: float) -> optax.GradientTransformation:
    """Clip gradients by their global norm, using a multiplication, which XLA can fuse.

    `optax.clip_by_global_norm` divides instead, which costs a separate pass over all the weights.
    """
    return optax.stateless(
        lambda gradients, _: optax.tree.scale(limit / jnp.maximum(optax.tree.norm(gradients), limit), gradients)
    )
