"""A baseline of the GCA paper: BERT and a plain CRF."""

from medner_jax import preset

config = preset("crf").override({"encoder.name": "google-bert/bert-base-chinese"})
