"""Systems compared over seeds or folds, and the tables and plots that come of it. Defining one needs no JAX."""

from medner_jax.experiments.design import Experiment, Prompting, System, named_experiment

__all__ = ["Experiment", "Prompting", "System", "named_experiment"]
