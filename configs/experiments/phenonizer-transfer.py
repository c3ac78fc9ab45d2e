"""Train on one corpus, split 3:1, and score on the whole of each --target corpus, using the types that they share."""

import dataclasses

from medner_jax.experiments import named_experiment

whole = named_experiment("phenonizer-comparison")
experiment = dataclasses.replace(
    whole,
    title="Transfer between corpora",
    systems=[dataclasses.replace(s, published="83.89" if s.name == "Phenonizer" else "") for s in whole.systems],
    shares=(3, 1),
    transfer=True,
    published_on="the authors' Henan records, scored on their COVID-19 records",
)
