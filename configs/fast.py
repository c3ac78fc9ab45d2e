"""A small student model for distillation: gated convolutions, one dense layer and the masked CRF.

    python train.py --config configs/fast.py --teacher runs/ours-cmedqaner --unlabelled texts.txt

It learns from the teacher's own annotated data and from the teacher's labels for the unlabelled text. Without a teacher
it learns from --data alone. docs/performance.md has its scores and speed.
"""

from medner_jax import preset

config = preset("mcrf").override(
    {
        "encoder.kind": "small",
        "encoder.width": 112,
        "train.epochs": 6,
        "train.min_steps": 1000,
        "train.batch_size": 64,
        "train.encoder_rate": 3e-3,
        "train.head_rate": 3e-3,
        "train.warmup": 0.03,
        "train.gold_repeats": 3,
    }
)
