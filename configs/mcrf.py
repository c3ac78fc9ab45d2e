"""The encoder, one dense layer and the masked CRF."""

from medner_jax import preset

config = preset("contexts").override({"model.convolutions": 0, "model.bilstm": False})
