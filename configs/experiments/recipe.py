"""Our recipe against the paper's architecture, on the same schedule."""

from medner_jax import preset
from medner_jax.experiments import Experiment, System

experiment = Experiment(
    "Our recipe against the full model", [System("ours", preset("ours")), System("best", preset("best"))], seeds=3
)
