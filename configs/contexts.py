"""The main paper without DeepFM: both context mechanisms under one dense layer."""

from medner_jax import preset

config = preset("ours").override({"model.deepfm": False})
