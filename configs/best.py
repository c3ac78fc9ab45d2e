"""The recipe that did best on dev data, and that best withstands misspelling.

    python train.py --config configs/best.py --data cmedqaner [--words medical-words.txt]

The encoder and one dense layer, with term features, misspelt training mentions and a small twin, under the masked CRF.
The model stores its training mentions. docs/results.md has its scores, and what was tried and left out.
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
