"""A baseline of the GCA paper: RoBERTa-wwm-ext and a plain CRF."""

from medner_jax import preset

config = preset("crf").override({"encoder.name": "hfl/chinese-roberta-wwm-ext"})
