"""GCA, GCA without attention, and the baseline without GCA. With the same --out, it shares gca-comparison's runs."""

import dataclasses

from medner_jax.experiments import named_experiment

whole = named_experiment("gca-comparison")
experiment = dataclasses.replace(whole, title="The GCA paper's ablation", systems=whole.systems[-3:])
