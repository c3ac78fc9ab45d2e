"""Phenonizer's baseline with GloVe character vectors, which --encoder.vectors FILE must name."""

from medner_jax import preset

config = preset("word2vec").override({"encoder.kind": "glove"})
