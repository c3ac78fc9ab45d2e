"""The cost of ignoring negation.

One model learns presented symptoms (PS) and negated symptoms (NS) as two types. The other, the blind model, learns one
type for all symptoms. Both are scored on their own labels, and then on the symptoms that the patient has.

The last row, the blind model with the status rules, is our addition to the paper. The data must have statuses, or the
types PS and NS.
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
