"""The encoder, one dense layer and a plain CRF."""

from medner_jax import preset

config = preset("mcrf").override({"model.decoder": "crf"})
