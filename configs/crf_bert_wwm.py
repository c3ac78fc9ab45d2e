"""A baseline of the GCA paper: BERT-wwm and a plain CRF."""

from medner_jax import preset

config = preset("crf").override({"encoder.name": "hfl/chinese-bert-wwm"})
