"""The main paper's sweep of the learning rate."""

import dataclasses

from medner_jax import preset
from medner_jax.experiments import System, named_experiment

PUBLISHED = {
    "4e-5": "8.68 ± 15.03",
    "3e-5": "21.16 ± 27.28",
    "2e-5": "85.47 ± 0.56",
    "1e-5": "85.22 ± 0.84",
    "9e-6": "84.99 ± 0.61",
}
RATES = ("train.encoder_rate", "train.head_rate", "train.transition_rate")

systems = [
    System(rate, preset("paper").override({"name": f"rate-{rate}", **dict.fromkeys(RATES, float(rate))}), published)
    for rate, published in PUBLISHED.items()
]
experiment = dataclasses.replace(
    named_experiment("fusion"), title="The main paper's learning rates", systems=systems, reference="2e-5"
)
