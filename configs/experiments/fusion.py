"""The main paper's comparison, per-type table and F1-by-epoch plot, with paper.py's settings, five seeds, one split."""

import dataclasses

from medner_jax import preset
from medner_jax.experiments import Experiment, Prompting, System

PAPER = preset("paper")


def row(name: str, config: str, published: str) -> System:
    """Build a system that has the layers of the named config and the paper's other settings."""
    kept = {name: getattr(PAPER.model, name) for name in ("max_length", "dropout", "status")}
    layers = dataclasses.replace(preset(config).model, **kept)
    return System(name, dataclasses.replace(PAPER, name=config, model=layers), published)


experiment = Experiment(
    "The main paper's comparison",
    [
        row("Softmax", "softmax", "80.33 ± 1.24"),
        row("CRF", "crf", "82.10 ± 0.61"),
        row("Masked CRF", "mcrf", "83.42 ± 0.81"),
        row("CNN, CRF", "cnn_crf", "82.24 ± 1.57"),
        row("CNN, masked CRF", "cnn_mcrf", "84.06 ± 0.45"),
        row("BiLSTM, CRF", "bilstm_crf", "84.00 ± 0.55"),
        row("BiLSTM, masked CRF", "bilstm_mcrf", "84.37 ± 0.31"),
        row("CNN and BiLSTM", "cnn_bilstm", "85.17 ± 0.78"),
        row("Both context mechanisms", "contexts", "85.24 ± 0.30"),
        System("Prompting, all types", Prompting("all"), "42.14 (GPT-4o)"),
        System("Prompting, five types", Prompting("five"), "54.29 (GPT-4o)"),
        row("Xu's summing gate, softmax", "xu", "84.48 ± 0.59"),
        row("Full model", "ours", "85.47 ± 0.56"),
    ],
    seeds=5,
    reference="Full model",
    published_on="the authors' HaoDF sentences, with ChineseBERT",
    published_types={
        "AMO": 2.11, "BOD": 86.52, "CHE": 85.14, "CLA": 86.16, "CON": 91.18, "CRO": 87.96, "DEG": 95.46, "DEP": 96.33,
        "DIS": 84.44, "DRD": 77.79, "DRT": 50.72, "DRU": 82.28, "DUR": 92.15, "EFF": 70.79, "EQU": 72.28, "FOG": 72.70,
        "FRE": 90.85, "MIC": 71.08, "PAS": 96.18, "POS": 98.59, "PRE": 87.17, "REA": 57.08, "SIG": 48.15, "SUR": 88.02,
        "SYM": 75.60, "TEV": 84.00,
    },
)  # fmt: skip
