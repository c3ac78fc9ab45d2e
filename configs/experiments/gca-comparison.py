"""The GCA paper's encoder baselines and ablations, by its protocol: five folds of a hundred epochs."""

from medner_jax import preset
from medner_jax.experiments import Experiment, System

SETTINGS = {
    "encoder.stand_in": None,
    "model.max_length": 512,
    "model.status": False,
    "train.epochs": 100,
    "train.batch_size": 16,
    "train.patience": 0,
    **dict.fromkeys(("train.encoder_rate", "train.head_rate", "train.transition_rate"), 5e-5),
}
ROWS = [
    ("BERT, CRF", "crf_bert", ""),
    ("BERT-wwm, CRF", "crf_bert_wwm", ""),
    ("MacBERT, CRF", "crf_macbert", ""),
    ("ERNIE 1.0, CRF", "crf_ernie", ""),
    ("RoBERTa, CRF", "crf_roberta", ""),
    ("RoBERTa-wwm-ext, CRF (no GCA)", "crf_roberta_wwm", "91.61 (MCSCSet)"),
    ("GCA without attention", "gca_no_attention", "91.31 (MCSCSet)"),
    ("GCA", "gca", "64.36 (CMeEE), 91.90 (MCSCSet)"),
]

experiment = Experiment(
    "The GCA paper's comparison",
    [System(name, preset(config).override(SETTINGS), published) for name, config, published in ROWS],
    folds=5,
    reference="GCA",
    published_on="all of CMeEE, or MCSCSet with labels that the authors added; their RoBERTa-wwm-ext",
)
