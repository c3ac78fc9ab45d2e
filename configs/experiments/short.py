"""Every architecture on bert-base-chinese, for one epoch of small batches. It takes two hours on two CPU cores."""

from medner_jax import Config, preset
from medner_jax.experiments import Experiment, System, named_experiment

SCHEDULE = {"encoder.name": "google-bert/bert-base-chinese", "train.epochs": 1, "train.batch_size": 8}

main_paper = named_experiment("fusion")
systems = [
    System(
        row.name, preset(row.run_name).override(SCHEDULE), row.published, 3 if row.run_name in ("mcrf", "ours") else 1
    )
    for row in main_paper.systems
    if isinstance(row.config, Config)
]
systems += [
    System("GCA", preset("gca").override(SCHEDULE)),
    System("Phenonizer", preset("phenonizer").override(SCHEDULE | {"train.epochs": 3})),  # Steps are 3x faster.
    System("Word2Vec", preset("word2vec")),
]
experiment = Experiment(
    "Every system on a short schedule", systems, reference="Masked CRF", published_on=main_paper.published_on
)
