"""What ignoring negation costs: one model learns PS and NS, and another learns every symptom alike.

Both are scored on their own labels, and then on the symptoms that the patient has. The last row is ours, not the
paper's: the blind model, with the status rules. The data must have statuses, or the types PS and NS.
"""

import dataclasses

from medner_jax.experiments import System, named_experiment

whole = named_experiment("phenonizer-comparison")
config = whole.systems[0].config
systems = [
    System("With negation, own labels", config, "89.6", negation="chunks"),
    System("Blind, own labels", config, "about 0.5 lower", negation="blind"),
    System("With negation, presented symptoms", config, negation="chunks", scored="presented"),
    System("Blind, presented symptoms", config, "precision about 60", negation="blind", scored="presented"),
    System("Blind with rules, presented symptoms", config, negation="blind", scored="presented by status"),
]
experiment = dataclasses.replace(whole, title="The granularity of negation", systems=systems, reference=systems[2].name)
