"""GCA: RoBERTa-wwm-ext, gated context, and a loss that is half cross-entropy and half CRF."""

from medner_jax import preset

config = preset("crf_roberta_wwm").override(
    {
        "model.gca": True,
        "model.cross_entropy": 0.5,
        "encoder.stand_in": ("hfl/chinese-roberta-wwm-ext", "google-bert/bert-base-chinese"),
    }
)
