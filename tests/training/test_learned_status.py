"""A status that is learned from dialogues, where only a later turn can tell it."""

import dataclasses
import json

import numpy as np
import pytest

import medner_jax
from medner_jax import Document, Entity, MednerError, StatusConfig, preset
from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.labelled import labels_with_statuses, with_implied_statuses
from medner_jax.training.tasks.tagging.tuning import _rules_are_better

from support import STUDENT, TERMS, bare, json_lines, marked

REPLIES = {"还是": "present", "怎么办": "absent", "孩子": "uncertain"}  # No rule knows these.


def dialogues(count, seed):
    random, turns = np.random.default_rng(seed), []
    for number in range(count):
        for _ in range(random.integers(1, 7)):
            term, reply = str(random.choice(TERMS["symptom"])), str(random.choice(list(REPLIES)))
            asked = Entity(2, 4, "symptom", term, status=REPLIES[reply])
            turns.append(Document(f"有点{term}", (asked,), dialogue=number, speaker="医生"))
            turns.append(Document("我" * random.integers(2) + reply, dialogue=number, speaker="患者"))
    return turns


@pytest.fixture(scope="module")
def results(encoder, tmp_path_factory):
    settings = {"encoder.name": encoder, "out": tmp_path_factory.mktemp("status"), **STUDENT, "model.max_length": 48}
    config = preset("fast").override(settings | {"train.epochs": 12, "train.head_rate": 2e-2})
    return medner_jax.train(config, {"train": dialogues(200, 0), "dev": dialogues(20, 1), "test": dialogues(40, 2)})


def test_the_status_is_learned_from_the_next_turn(results):
    status = results["test"]["status"]
    assert (results["status"], status["source"], results["findings"]) == ("learned", "learned", ["symptom"])
    assert status["gold_spans"]["macro_f1"] > 0.95 > 0.5 > status["rules"]["macro_f1"]
    assert status["end_to_end"]["f1"] > 0.95


def test_predict_assess_and_evaluate_use_it(results, medner, tmp_path):
    gold = dialogues(40, 2)
    medner_jax.write(gold, tmp_path / "gold.jsonl")
    medner_jax.write(map(bare, gold), tmp_path / "spans.jsonl")
    scores = json.loads(medner("evaluate", results["run"], tmp_path / "gold.jsonl", "--json").out)
    assert scores["status"] == results["test"]["status"]
    expected = [entity.status for document in gold for entity in document.entities]

    def agreement(*command):
        found = [entity for record in json_lines(medner(*command).out) for entity in record["entities"]]
        return np.mean([entity["status"] == status for entity, status in zip(found, expected, strict=True)])

    assert agreement("predict", results["run"], tmp_path / "spans.jsonl") > 0.95
    assert agreement("assess", tmp_path / "spans.jsonl", "--model", results["run"]) > 0.95
    assert agreement("assess", tmp_path / "spans.jsonl", "--model", results["run"], "--status", "rules") < 0.5


def test_a_model_cannot_make_a_general_statement_present():
    turns = [bare(marked("我[头晕|+]")), bare(marked("[高血压|?]可引起[头晕|?]", speaker="医生"))]
    found = Assessor(["symptom"])(turns, lambda *_: [0, -9, -9])
    assert [entity.status for turn in found for entity in turn.entities] == ["present", "uncertain", "uncertain"]


def test_the_rules_settle_only_a_models_close_calls():
    turns = [bare(marked("没有[头晕|-]"))]
    found = [
        Assessor(["symptom"])(turns, lambda *_, odds=odds: odds)[0].entities[0]
        for odds in ([-0.5, -1, -9], [0, -3, -9])
    ]
    assert [(entity.status, entity.cue) for entity in found] == [("absent", "没有"), ("present", "(model)")]


def test_a_model_without_it_says_so(run):
    with pytest.raises(MednerError, match="has not learned statuses"):
        medner_jax.load(run, status=StatusConfig(source="learned"))


def test_the_rules_stay_unless_dev_shows_the_model_no_worse():
    def dev(learned, ruled):
        return {"status": {"gold_spans": {"macro_f1": learned}, "rules": {"macro_f1": ruled}}}

    assert [_rules_are_better(each) for each in (dev(0.8, 0.7), dev(0.6, 0.7), {})] == [False, True, True]


def test_where_only_denials_are_marked_the_rest_are_present():
    (only_denials,) = [marked("[发烧|-][咳嗽|symptom][布洛芬|drug]")]
    assert [e.status for e in with_implied_statuses([only_denials])[0].entities] == ["absent", "present", None]
    assert labels_with_statuses([only_denials]) == ("symptom",)
    all_alike = dataclasses.replace(only_denials, entities=marked("[发烧|+]").entities)
    assert labels_with_statuses([all_alike]) == ()
