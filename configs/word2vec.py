"""Phenonizer's baseline: Word2Vec character vectors, a BiLSTM and a plain CRF.

The vectors are trained on the training texts and any --unlabelled files, or read from --encoder.vectors FILE.
"""

from medner_jax import preset

config = preset("bilstm_crf").override(
    {
        "encoder.kind": "word2vec",
        "encoder.width": 300,
        "model.lstm_units": 128,
        "train.epochs": 20,
        "train.min_steps": 1000,
        "train.encoder_rate": 0.002,
        "train.head_rate": 0.002,
    }
)
