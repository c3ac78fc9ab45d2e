"""A baseline of the GCA paper: RoBERTa and a plain CRF."""

from medner_jax import preset

config = preset("crf").override({"encoder.name": "uer/chinese_roberta_L-12_H-768"})
