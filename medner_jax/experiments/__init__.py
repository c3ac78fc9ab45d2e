"""Experiments that compare systems over seeds or folds, with tables and plots. Defining one does not import JAX."""

from medner_jax.experiments.design import Experiment, Prompting, System, named_experiment

__all__ = ["Experiment", "Prompting", "System", "named_experiment"]
