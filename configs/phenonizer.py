"""Phenonizer: frozen BERT features, a BiLSTM and a plain CRF."""

from medner_jax import preset

config = preset("bilstm_crf").override(
    {
        "encoder.name": "google-bert/bert-base-chinese",
        "encoder.frozen": True,
        "encoder.dropout": 0.0,
        "encoder.attention_dropout": 0.0,
        "model.lstm_units": 128,
        "train.head_rate": 0.002,
    }
)
