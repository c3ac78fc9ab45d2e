"""The recipe with the best dev score and the best robustness to misspelling.

    python train.py --config configs/best.py --data cmedqaner [--words medical-words.txt]

It is the encoder, one dense layer and the masked CRF, with gazetteer features, homophone augmentation, and an ensemble
with a small second encoder (the twin). The model stores its training mentions. docs/results.md has its scores, and the
ideas that were tried and left out.
"""

from medner_jax import preset

config = preset("mcrf").override(
    {
        "model.terms": True,
        "model.twin": 0.4,
        "model.min_score": 0.35,
        "train.misspelling": 0.1,
    }
)
