"""Phenonizer against static character vectors, by the paper's protocol: a hundred epochs, split 60:15:25.

For the paper's Wikipedia rows, copy this file and give further rows an "encoder.vectors" file and a "name".
"""

from medner_jax import preset
from medner_jax.experiments import Experiment, System

SETTINGS = {
    "model.max_length": 512,
    "model.status": False,
    "train.epochs": 100,
    "train.batch_size": 8,
    "train.weight_decay": 0.0,
    "train.patience": 0,
    **dict.fromkeys(("train.encoder_rate", "train.head_rate", "train.transition_rate"), 1e-4),
}

experiment = Experiment(
    "The Phenonizer paper's comparison",
    [
        System("Phenonizer", preset("phenonizer").override(SETTINGS), "89.6"),
        System("Word2Vec", preset("word2vec").override(SETTINGS), "about 87.3 (Wikipedia vectors)"),
        System("GloVe", preset("glove").override(SETTINGS)),
    ],
    shares=(12, 3, 5),
    published_on="the authors' COVID-19 hospital records",
)
