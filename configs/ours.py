"""The main paper's architecture, with settings that we recommend.

    python train.py --config configs/ours.py --data cmedqaner

docs/results.md has its scores and times.
"""

from medner_jax import Config, EncoderConfig, ModelConfig, TrainConfig

config = Config(
    encoder=EncoderConfig(
        name="ShannonAI/ChineseBERT-base",
        stand_in=("ShannonAI/ChineseBERT-base", "google-bert/bert-base-chinese"),
    ),
    model=ModelConfig(max_length=128, dropout=0.1),
    train=TrainConfig(
        epochs=4,
        min_steps=300,
        batch_size=16,
        encoder_rate=8e-5,
        head_rate=5e-4,
        transition_rate=1e-2,
        warmup=0.1,
    ),
)
