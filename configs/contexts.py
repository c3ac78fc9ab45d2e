"""The main paper's model with one dense layer in place of DeepFM. It keeps the local and global context mechanisms."""

from medner_jax import preset

config = preset("ours").override({"model.deepfm": False})
