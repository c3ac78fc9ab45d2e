"""The encoder and one dense layer, which tags each character by itself."""

from medner_jax import preset

config = preset("mcrf").override({"model.decoder": "softmax"})
