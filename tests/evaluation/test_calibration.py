import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import medner_jax
from medner_jax import MednerError
from medner_jax.evaluation.calibration import fit_calibration, outcomes, reliability
from medner_jax.inference.building import build_recognizer
from medner_jax.model.export import read_export

from support import json_lines, toy_documents


def overconfident(count, seed):
    random = np.random.default_rng(seed)
    odds = random.uniform(-2, 4, count)
    right = random.random(count) < 1 / (1 + np.exp(-(0.4 * odds - 0.3)))
    return odds, 1 / (1 + np.exp(-odds)), right


def test_the_fit_is_logistic_regression_and_holds_on_new_entities():
    odds, scores, right = overconfident(20_000, 0)
    calibration = fit_calibration(list(zip(scores, right, strict=True)))
    oracle = LogisticRegression(C=1e9).fit(odds[:, None], right)
    assert calibration == pytest.approx((oracle.coef_.item(), oracle.intercept_.item()), abs=0.01)
    _, scores, right = overconfident(20_000, 1)
    before, after = (reliability(list(zip(own, right, strict=True)))["error"] for own in (scores, calibration(scores)))
    assert before > 0.1
    assert after < 0.015


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), max_size=40))
def test_any_dev_set_keeps_the_order_of_scores(seen):
    scores = fit_calibration(seen)(np.linspace(0, 1, 21))
    assert (np.diff(scores) > 0).all()
    assert 0 < scores[0] < scores[-1] <= 1


def test_with_no_dev_entities_the_probabilities_stay():
    assert fit_calibration([])(np.array([0, 0.3, 1])) == pytest.approx([0, 0.3, 1], abs=1e-3)


def test_the_error_by_hand():
    found = reliability([(1.0, True), (0.9, False), (0.25, True), (0.95, True)])
    assert [own["entities"] for own in found["bins"]] == [1, 3]
    assert found["error"] == pytest.approx((0.75 + 3 * (0.95 - 2 / 3)) / 4)
    assert reliability([]) == {"error": 0, "bins": []}


def test_a_run_is_calibrated_on_its_dev_set(run, recognizer, toy_data):
    stored, dev = read_export(run / "model").calibration, medner_jax.read(toy_data / "dev.jsonl")
    scored = outcomes(dev, recognizer.pipe(dev))
    uncalibrated = dataclasses.replace(read_export(run / "model"), calibration=None)
    raw = outcomes(dev, build_recognizer(uncalibrated, network=recognizer.forward.network).pipe(dev))
    assert stored == pytest.approx(fit_calibration(raw), abs=1e-3)
    assert [score for score, _ in scored] == pytest.approx(stored(np.array([score for score, _ in raw])), abs=1e-4)
    assert scored != raw


def test_a_minimum_score_leaves_the_other_entities_as_they_were(medner, run, tmp_path):
    texts = tmp_path / "texts.txt"
    texts.write_text("\n".join(["没有头痛、热咳、恶心", *(d.text[1:] for d in toy_documents(20, 7))]), encoding="utf-8")
    (tmp_path / "terms.tsv").write_text("癣\tdisease\n", encoding="utf-8")
    command = ("predict", run, texts, "--precision", "float32", "--dictionary", tmp_path / "terms.tsv")
    every = [row["entities"] for row in json_lines(medner(*command).out)]
    least = np.median([e["score"] for row in every for e in row if "score" in e])
    kept = [row["entities"] for row in json_lines(medner(*command, "--min-score", least).out)]
    assert kept == [[e for e in row if e["text"] == "癣" or e["score"] >= least] for row in every]
    assert kept != every
    assert "from 0 to 1" in medner("predict", run, texts, "--min-score", 80, fails=True)
    with pytest.raises(MednerError, match="from 0 to 1"):
        medner_jax.load(run, min_score=float("nan"))


def test_evaluate_plots_reliability(medner, run, toy_data, tmp_path):
    command = ("evaluate", run, toy_data, "--precision", "float32", "--json", "--reliability")
    scores = json.loads(medner(*command, tmp_path / "plot.svg").out)
    assert f"error {scores['calibration']['error']:.3f}" in (tmp_path / "plot.svg").read_text(encoding="utf-8")
    assert "--overwrite" in medner(*command, tmp_path / "plot.svg", fails=True)
    assert ".png" in medner(*command, tmp_path / "plot.txt", fails=True)
