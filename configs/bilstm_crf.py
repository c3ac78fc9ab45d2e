"""A BiLSTM and a plain CRF."""

from medner_jax import preset

config = preset("bilstm_mcrf").override({"model.decoder": "crf"})
