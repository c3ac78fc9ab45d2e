"""What the loop needs to know about the thing that it trains."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import optax

from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.tagger import Params
from medner_jax.training.step import Batch, Loss


class BatchSource(Protocol):
    steps: int
    steps_per_epoch: int

    def __call__(self, step: int) -> tuple[Batch, int]:
        """Return this host's part of a step's batch, and the number of characters in the whole batch."""


@dataclass(frozen=True, kw_only=True)
class Task:
    title: str
    """The title of the plot of the run's curves."""
    loss: Loss
    batches: BatchSource
    optimizer: optax.GradientTransformation
    """Its state must begin as zeros."""
    dev_metric: Callable[[Params], dict[str, float]]
    """Returns named dev scores. The first one selects the best weights, and higher is better."""
    describe_score: Callable[[str, float], str] = "{} {:.4g}".format
    """Formats a score's name and value for printing."""
    untrained_score: float = -math.inf
    """A dev score this low means that learning has not begun, so early stopping does not count it."""
    form: Formulation = PLAIN
    """The loss and the dev metric get weights that are arranged for this formulation."""
