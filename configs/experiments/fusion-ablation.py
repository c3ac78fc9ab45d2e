"""The main paper's ablation: six rows of fusion.py. With the same --out, the two experiments share their runs."""

import dataclasses

from medner_jax.experiments import named_experiment

whole = named_experiment("fusion")
rows = {system.run_name: system for system in whole.systems}
systems = [rows[name] for name in ("ours", "contexts", "cnn_bilstm", "bilstm_mcrf", "cnn_mcrf", "mcrf")]
experiment = dataclasses.replace(whole, title="The main paper's ablation", systems=systems)
