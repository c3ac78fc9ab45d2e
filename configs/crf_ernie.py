"""A baseline of the GCA paper: ERNIE 1.0 and a plain CRF."""

from medner_jax import preset

config = preset("crf").override({"encoder.name": "nghuyong/ernie-1.0-base-zh"})
