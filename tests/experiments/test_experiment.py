"""`medner experiment`, from its plan to its tables."""

import csv
import json
import re

import numpy as np
import pytest
import scipy.stats

import medner_jax
from medner_jax import MednerError, ReadConfig
from medner_jax.clinical.assessor import Assessor
from medner_jax.clinical.chunks import convert_negation_scheme
from medner_jax.config.presets import list_shipped_files
from medner_jax.corpora import load_corpus
from medner_jax.experiments import Experiment, System
from medner_jax.experiments.data import corpora_of, keep_presented_symptoms, target_of
from medner_jax.experiments.measures import Measures, difference
from medner_jax.render.tables import Interval, Spread, as_csv, as_latex, as_markdown

from support import STUDENT, bare, finish, flags, marked, spans, start, toy_documents

DEFINITION = """
from medner_jax import preset
from medner_jax.corpora import load_corpus
from medner_jax.experiments import Experiment, System

fast = preset("fast")
rough = fast.override({"name": "rough", "model.decoder": "softmax", "train.head_rate": 0.0, "train.encoder_rate": 0.0})
experiment = Experiment("Mine", [System("Good & fast", fast, "99.9"), System("Rough", rough, seeds=1)], seeds=2)
"""


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_an_experiment_runs_reports_and_resumes(encoder, toy_data, medner, tmp_path):
    (tmp_path / "mine.py").write_text(DEFINITION)
    settings = {key: value for key, value in STUDENT.items() if "rate" not in key} | {"train.epochs": 8}
    out = tmp_path / "out"
    command = [
        "experiment",
        tmp_path / "mine.py",
        "--data",
        toy_data,
        "--out",
        out,
        "--encoder.name",
        encoder,
        *flags(settings),
    ]
    assert "3 training runs (0 finished)" in medner(*command, "--dry-run").err
    assert not out.exists()
    finish(start(*command, "--only", "rough"))
    report, log = finish(start(*command))
    assert "3 training runs (1 finished)" in log
    assert log.count("has finished training") == 1
    good, rough = table(out / "mine/results.csv")
    gold = medner_jax.read(toy_data / "test.jsonl")
    f1s = [
        100 * medner_jax.evaluate(medner_jax.load(out / f"runs/fast-seed{n}", precision="float32"), gold)["f1"]
        for n in (0, 1)
    ]
    assert [float(good[name]) for name in ("F1", "F1 deviation")] == pytest.approx(
        [np.mean(f1s), np.std(f1s)], abs=1e-3
    )
    assert (good["Runs"], good["Illegal paths"], good["F1 with fragments"]) == ("2", "0.0", good["F1"])
    assert float(rough["Illegal paths"]) > 0
    assert float(rough["ΔF1"]) == pytest.approx(float(rough["F1"]) - float(good["F1"]), abs=1e-3)
    assert float(rough["ΔF1 high"]) < 0
    assert [row["Type"] for row in table(out / "mine/types.csv")] == ["disease", "drug", "symptom"]
    assert r"Good \& fast" in (out / "mine/results.tex").read_text(encoding="utf-8")
    assert "another corpus and encoder" in report
    assert (out / "mine/convergence.png").read_bytes().startswith(b"\x89PNG")
    assert medner(*command).out == report
    assert not any("头痛" in path.read_text(encoding="utf-8") for path in out.glob("runs/*/measures/*"))


def test_the_granularity_experiment_shows_the_cost_of_blindness(encoder, tmp_path):
    random = np.random.default_rng(0)
    clauses = ["[头痛|+]", "[咳嗽|+]三天", "无[头痛|-]", "无[咳嗽|-]、[恶心|-]", "孩子[恶心|+]"]
    texts = ["。".join(random.choice(clauses, 4)) for _ in range(300)]
    # In the paper's own form, with no inner spans.
    medner_jax.write(
        convert_negation_scheme(list(map(marked, texts)), "chunks", Assessor(["symptom"])), tmp_path / "data.conll"
    )
    settings = {**STUDENT, "encoder.name": encoder, "encoder.kind": "small", "encoder.frozen": False}
    settings |= {"model.bilstm": False, "train.head_rate": 2e-2, "train.epochs": 8}
    finish(start("experiment", "phenonizer-granularity", "--data", "data.conll", *flags(settings), cwd=tmp_path))
    rows = table(tmp_path / "experiments/phenonizer-granularity-data/phenonizer-granularity/results.csv")
    precisions = [float(row["P"]) for row in rows]
    assert min(precisions[:3] + precisions[4:]) > 95
    assert precisions[3] == pytest.approx(50, abs=8)  # Three symptoms in six are denied.
    assert float(rows[3]["R"]) > 95


def test_a_perfect_blind_model_has_half_precision_on_the_papers_example():
    gold = marked("患者9天前出现[发热|+]、[咳嗽|+]，无[胸闷|-]、[胸痛|-]等不适。")
    assert spans(*keep_presented_symptoms([gold], ["symptom"], by_status=True)) == [(7, 9, "PS"), (10, 12, "PS")]
    assert len(keep_presented_symptoms([bare(gold)], ["symptom"], by_status=False)[0].entities) == 4


def test_folds_score_each_text_once_and_leave_the_test_split_alone(toy_data):
    experiment = Experiment("", [System("a", medner_jax.preset("crf"))], folds=5)
    corpora = corpora_of(experiment, str(toy_data), ReadConfig())
    pooled = sorted(d.text for split in ("train", "dev") for d in medner_jax.read(toy_data / f"{split}.jsonl"))
    assert sorted(document.text for corpus in corpora for document in corpus.test.documents) == pooled
    for corpus in corpora:
        train, dev, test = ({document.text for document in split.documents} for split in corpus.splits.values())
        assert len(train) + len(dev) + len(test) == len(train | dev | test) == len(set(pooled))


def test_transfer_scores_the_shared_types_alone(encoder, toy_data, tmp_path):
    theirs = {"sym": ["头痛", "咳嗽"], "Drug": ["布洛芬"], "organ": ["肺炎"]}
    medner_jax.write(toy_documents(40, 3, terms=theirs), tmp_path / "other.jsonl")
    settings = flags({**STUDENT, "encoder.name": encoder, "train.head_rate": 2e-2, "model.lstm_units": 16})
    command = ["experiment", "phenonizer-transfer", "--only", "word2vec", "--data", toy_data, "--out", tmp_path / "out"]
    finish(start(*command, *settings, "--target", tmp_path / "other.jsonl", "--same-types", "sym=symptom"))
    (row,) = table(tmp_path / "out/phenonizer-transfer-part/results.csv")
    assert (row["Scored on"], float(row["P"]) > 90, float(row["R"]) > 90) == ("other", True, True)
    assert [row["Type"] for row in table(tmp_path / "out/phenonizer-transfer-part/types.csv")] == ["drug", "symptom"]
    with pytest.raises(MednerError, match="--same-types"):
        target_of(
            str(tmp_path / "other.jsonl"),
            ReadConfig(),
            load_corpus(toy_documents(9, 0, terms={"body": ["胃"]}), ReadConfig()),
            {},
        )


def test_the_interval_of_a_difference_equals_scipys_paired_bootstrap():
    random = np.random.default_rng(0)
    gold = random.integers(1, 9, 150)
    sides = [np.stack([random.binomial(gold, rate), gold + random.integers(0, 2, 150), gold], 1) for rate in (0.8, 0.7)]

    def statistic(chosen):
        first, second = (2 * side[chosen, 0].sum() / side[chosen, 1:].sum() for side in sides)
        return first - second

    expected = scipy.stats.bootstrap((np.arange(150),), statistic, method="percentile", vectorized=False, rng=random)
    found = difference([tuple([Measures("", side.tolist(), {})] for side in sides)])
    assert found == pytest.approx((statistic(np.arange(150)), *expected.confidence_interval), abs=0.004)


def test_names_stay_text_in_every_table():
    rows = [
        {"System": "=a|b_%", "F1": Spread(81.234, 0.5)},
        {"System": "c", "ΔF1": Interval(1, -2, 3), "F1": Spread(2, None)},
    ]
    assert re.sub(" +", " ", as_markdown(rows)).splitlines()[2:] == [
        r"| =a\|b_% | | 81.23 ± 0.50 |",
        "| c | +1.00 (-2.00, +3.00) | 2.00 |",
    ]
    assert r"=a$|$b\_\% & & 81.23 $\pm$ 0.50 \\" in re.sub(" +", " ", as_latex(rows, ""))
    assert as_csv(rows).splitlines()[1:] == ["'=a|b_%,,,,81.234,0.5", "c,1,-2,3,2,"]


@pytest.mark.parametrize("name", list_shipped_files("experiments"))
def test_every_shipped_experiment_has_a_plan(name, toy_data, medner, tmp_path):
    medner_jax.write([marked(f"{n}[头痛|+]不[咳嗽|-]") for n in range(60)], data := tmp_path / "data.jsonl")
    target = ["--target", toy_data] if "transfer" in name else []
    assert "training run" in medner("experiment", name, "--data", data, "--dry-run", "--unlabelled", data, *target).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "no such experiment file"),
        (["fusion", "--only", "mcfr"], "no system mcfr"),
        (["fusion", "--train.epoch", "1"], "--train.epoch"),
        (["fusion", "--folds", "1"], "one split"),
        (["recipe", "--words", "absent.txt", "--dry-run"], "absent.txt"),
        (["fusion", "--words", "words.txt"], "none would use --words"),
        (["fusion", "--llm-url", "localhost"], "http://"),
        (["phenonizer-transfer"], "--target"),
        (["phenonizer-granularity"], "symptoms have a status"),
    ],
)
def test_a_mistake_gets_a_message(arguments, message, medner, tmp_path):
    assert message in medner("experiment", *arguments, "--out", tmp_path / "out", fails=True)
    assert not (tmp_path / "out").exists()


def test_a_failed_run_does_not_hold_up_the_next(medner, tmp_path):
    log = medner(
        "experiment", "fusion-ablation", "--seeds", 1, "--encoder.name", "./absent", "--out", tmp_path, fails=True
    )
    assert log.count("no such encoder folder") == 6


def test_a_folder_of_other_things_is_not_touched(medner, tmp_path):
    (tmp_path / "results.md").write_text(json.dumps("mine"))
    assert "not an experiment's folder" in medner("experiment", "fusion", "--out", tmp_path, fails=True)
