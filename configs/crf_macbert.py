"""A baseline of the GCA paper: MacBERT and a plain CRF."""

from medner_jax import preset

config = preset("crf").override({"encoder.name": "hfl/chinese-macbert-base"})
