"""Convolutions beside a BiLSTM, with neither context mechanism."""

from medner_jax import preset

config = preset("contexts").override({"model.attention": False, "model.gate": "none"})
