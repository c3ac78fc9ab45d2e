"""Phenonizer's baseline with GloVe character vectors. Pass the vectors with --encoder.vectors FILE."""

from medner_jax import preset

config = preset("word2vec").override({"encoder.kind": "glove"})
