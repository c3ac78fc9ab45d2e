"""Xu et al. (2023): a BiLSTM with the summing global gate, and a softmax."""

from medner_jax import preset

config = preset("bilstm_mcrf").override({"model.gate": "sum", "model.decoder": "softmax"})
