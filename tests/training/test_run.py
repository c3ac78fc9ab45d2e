"""The training command, as a user meets it."""

import json
import shutil

import pytest

import medner_jax
from medner_jax.training.folder import RunFolder

from support import finish, flags, json_lines, small_config, start, toy_documents


def read(path):
    return json.loads(path.read_bytes())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_a_run_learns_and_reports(first_run, encoder):
    run, out, err = first_run
    results = read(run / "results.json")
    assert results["test"]["f1"] > 0.95
    assert set(results["test"]["per_type"]) == {"disease", "drug", "symptom"}
    assert (results["encoder"], results["resumed_from_step"]) == ("tiny-bert", 0)
    assert results["train_seconds"] > 0
    for fact in (
        "1 × cpu",
        "float32",
        str(encoder),
        "train.jsonl (150 texts",
        "dev.jsonl (21 texts",
        "characters/s",
        "left",
    ):
        assert fact in err
    for fact in ("symptom", "tiny-bert", "[咳嗽 symptom present 三天]", "medner predict runs/ours-toy"):
        assert fact in out
    assert not any(document.text in err for document in toy_documents(150, 0, (3, 20)) if len(document.text) > 8)
    assert (run / ".gitignore").read_text() == "*\n"
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_best_weights_on_dev_are_the_ones_exported(run, recognizer, toy_data):
    scored = [entry for entry in json_lines((run / "metrics.jsonl").read_text()) if "dev_f1" in entry]
    results = read(run / "results.json")
    assert len(scored) == 4
    assert results["best_step"] == max(scored, key=lambda entry: (entry["dev_f1"], entry["step"]))["step"]
    assert results["dev"]["f1"] == max(entry["dev_f1"] for entry in scored)
    assert medner_jax.evaluate(recognizer, medner_jax.read(toy_data / "test.jsonl"))["f1"] == results["test"]["f1"]


def test_tensorboard_reads_the_logs(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/loss")
    expected = {
        entry["step"]: entry["loss"] for entry in json_lines((run / "metrics.jsonl").read_text()) if "loss" in entry
    }
    assert {event.step: event.value for event in logged} == pytest.approx(expected)


def test_a_finished_run_prints_its_results_again(first_run, train_command, medner, monkeypatch):
    run, out, _ = first_run
    before = contents(run)
    monkeypatch.chdir(run.parents[1])
    assert medner(*train_command).out == out
    assert "test F1" not in medner(*train_command, "--no-test").out
    assert contents(run) == before


def test_test_scores_can_be_added_later(run, train_command, medner, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    results = read(run / "results.json")
    (copy / "results.json").write_text(json.dumps({key: results[key] for key in results if key != "test"}))
    medner(*train_command, "--out", copy)
    assert read(copy / "results.json")["test"] == results["test"]


def test_a_test_set_that_is_added_later_cannot_then_be_swapped(run, train_command, toy_data, medner, tmp_path):
    copy, data = shutil.copytree(run, tmp_path / "run"), shutil.copytree(toy_data, tmp_path / "data")
    record = read(copy / "config.json")
    del record["data_sha256"]["test"]
    (copy / "config.json").write_text(json.dumps(record))
    medner(*train_command, "--out", copy, "--data", data, "--backup", tmp_path / "backup")
    assert (tmp_path / "backup" / "run-a.zip").is_file()
    medner_jax.write(toy_documents(5, 9), data / "test.jsonl", overwrite=True)
    assert "other test data" in medner(*train_command, "--out", copy, "--data", data, fails=True)


def test_a_run_with_other_settings_or_data_is_not_touched(run, train_command, toy_data, medner, tmp_path):
    before = contents(run)
    assert "seed = 0 (now 1)" in medner(*train_command, "--out", run, "--seed", 1, fails=True)
    data = shutil.copytree(toy_data, tmp_path / "moved")
    medner(*train_command, "--out", run, "--data", data)
    medner_jax.write(toy_documents(150, 9), data / "train.jsonl", overwrite=True)
    assert "other train data" in medner(*train_command, "--out", run, "--data", data, fails=True)
    assert contents(run) == before


def test_a_folder_that_is_not_a_run_is_not_touched(train_command, medner, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    assert "not a run folder" in medner(*train_command, "--out", tmp_path, fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["config.json"]


def test_a_run_from_a_newer_release_is_refused(run, train_command, medner, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "config.json").write_text(json.dumps(read(run / "config.json") | {"format_version": 2}))
    assert "Upgrade" in medner(*train_command, "--out", copy, fails=True)


def test_two_processes_cannot_share_a_folder(train_command, encoder, tmp_path):
    folder = RunFolder(tmp_path / "run")
    folder.claim(small_config(encoder), {})
    assert "Another process" in finish(start(*train_command, "--out", folder.path), status=1)[1]
    folder.release()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config", "configs/absent.py"], "no such config file"),
        (["--train.epoch", "3"], "--train.epoch"),
        (["--train.batch-size", "0"], "train.batch_size must be above 0"),
        (["--data", "absent"], "no such file or folder"),
        (["--encoder.name", "./absent"], "no such encoder folder"),
        (["--model.max-length", "600"], "at most 512"),
        (["--init", "absent"], "not a model"),
        (["--processes", "2"], "go together"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(train_command, medner, tmp_path, arguments, message):
    assert message in medner(*train_command, "--out", tmp_path / "run", *arguments, fails=True)
    assert not (tmp_path / "run").exists()


def test_starting_from_an_export_stopping_early_and_no_test(run, train_command, tmp_path):
    frozen = {f"train.{part}_rate": 0 for part in ("encoder", "head", "transition")}
    finish(start(*train_command, "--out", tmp_path, "--init", run, "--no-test", *flags(frozen), "--train.patience", 1))
    results, earlier = read(tmp_path / "results.json"), read(run / "results.json")
    assert results["dev"] == earlier["dev"]
    assert results["steps"] == earlier["steps"] // 2
    assert "test" not in results


def test_training_from_python_on_a_dataset_in_bfloat16_with_the_softmax(encoder, tmp_path):
    import datasets

    rows = [
        {"text": d.text, "label": [[str(e.start), str(e.end), e.label] for e in d.entities]}
        for d in toy_documents(150, 0)
    ]
    settings = {
        "out": tmp_path,
        "precision": "bfloat16",
        "model.decoder": "softmax",
        "model.bilstm": False,
        "model.attention_residual": True,
        "train.batch_size": 16,
    }
    config = small_config(encoder, **settings, **{"train.epochs": 2, "train.min_steps": 100})
    results = medner_jax.train(config, datasets.Dataset.from_list(rows))
    assert (results["devices"], results["steps"]) == ("8 × cpu", 102)
    assert results["test"]["f1"] > 0.9
