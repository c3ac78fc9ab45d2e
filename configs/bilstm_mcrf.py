"""A BiLSTM and the masked CRF."""

from medner_jax import preset

config = preset("cnn_bilstm").override({"model.convolutions": 0})
