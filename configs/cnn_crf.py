"""Convolutions and a plain CRF."""

from medner_jax import preset

config = preset("cnn_mcrf").override({"model.decoder": "crf"})
