"""Convolutions in parallel with a BiLSTM, without the local and global context mechanisms."""

from medner_jax import preset

config = preset("contexts").override({"model.attention": False, "model.gate": "none"})
