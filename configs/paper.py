"""The main paper's exact settings: batches of one sentence, one learning rate, twenty epochs.

    python train.py --config configs/paper.py --data YOUR_CORPUS

It needs the real ChineseBERT, and in practice a GPU. docs/papers.md lists our choices for the details that the paper
does not state.
"""

from medner_jax import preset

config = preset("ours").override(
    {
        "encoder.stand_in": None,
        "encoder.dropout": 0.2,
        "model.max_length": 256,
        "model.dropout": 0.2,
        "model.status": False,
        "train.epochs": 20,
        "train.batch_size": 1,
        "train.encoder_rate": 2e-5,
        "train.head_rate": 2e-5,
        "train.transition_rate": 2e-5,
        "train.warmup": 0.02,
        "train.weight_decay": 0.01,
        "train.patience": 0,
    }
)
