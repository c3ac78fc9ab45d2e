"""A run's scores must come from texts that it was not trained on, and from the inputs that the command names."""

import base64
import hashlib
import json
import shutil

import pytest

import medner_jax
from medner_jax import Document, MednerError
from medner_jax.evaluation.leakage import TrainingTexts
from medner_jax.model.export import read_export, write_export

from support import FIXTURES, STUDENT, plain, small_config, toy_documents

FRESH = toy_documents(12, 77, (12, 20))


def quick_config(out, **settings):
    return medner_jax.preset("fast").override(STUDENT | {"train.epochs": 1, "out": out} | settings)


@pytest.fixture(scope="module")
def export(run, tmp_path_factory):
    return shutil.copytree(run / "model", tmp_path_factory.mktemp("exports") / "tagger")


@pytest.fixture(scope="module")
def trained_on(toy_data):
    return medner_jax.read(toy_data / "train.jsonl")


def test_evaluate_leaves_out_training_texts_and_gives_both_figures(medner, export, recognizer, trained_on, tmp_path):
    medner_jax.write(trained_on[:16] + FRESH, tmp_path / "all.jsonl")
    scores = json.loads(medner("evaluate", export, tmp_path / "all.jsonl", "--json", "--precision", "float32").out)
    assert (scores["texts"], scores["texts_also_in_train"]) == (12, 16)
    assert scores["per_type"] == medner_jax.evaluate(recognizer, FRESH)["per_type"]
    assert scores["all_texts"]["support"] == sum(len(d.entities) for d in trained_on[:16] + FRESH)
    assert medner_jax.evaluate(recognizer, FRESH, train=FRESH[:2])["texts_also_in_train"] == 2
    with pytest.raises(MednerError, match="trained on all of these texts"):
        medner_jax.evaluate(recognizer, trained_on[:5])


@pytest.mark.parametrize("role", ["init", "teacher"])
def test_a_run_leaves_out_its_own_and_an_earlier_exports_training_texts(medner, export, trained_on, tmp_path, role):
    own = toy_documents(30, 5, (12, 20))
    data = {"train": own, "dev": trained_on[:4], "test": trained_on[:3] + own[:2] + FRESH}
    results = medner_jax.train(quick_config(tmp_path / "run", **{role: export}), data)
    assert (results["test"]["texts_also_in_train"], results["dev"]["texts_also_in_train"]) == (5, 4)
    assert results["test"]["support"] == sum(len(document.entities) for document in FRESH)
    medner("export", tmp_path / "run", tmp_path / "shared")
    card = (tmp_path / "shared/README.md").read_text(encoding="utf-8")
    assert "trained on them: 5 texts" in card and "chose the weights" not in card
    model = read_export(tmp_path / "shared")
    assert model.calibration is None and model.training_texts.find(data["test"]) == [True] * 5 + [False] * 12


def test_dialogues_that_share_only_short_turns_are_not_leaks():
    def talk(number, *texts):
        return [Document(text, dialogue=number) for text in texts]

    long = "孩子咳嗽三天了，晚上咳得更厉害，还有一点低烧"
    known = TrainingTexts.of([*talk(1, "发烧吗", "没有"), *talk(2, long, "好的"), Document("CT 正常")])
    found = known.find(
        [*talk(7, "發燒嗎", "没有"), *talk(8, "发烧吗", "好的"), *talk(9, long, "嗯"), Document("ｃｔ正常")]
    )
    assert found == [True, True, False, False, True, False, True]


def test_the_record_of_training_texts_cannot_single_one_out():
    """Guessing a record number in a known sentence finds the true one among many false ones."""
    secret = "住院号123456，确诊肺炎"
    record = TrainingTexts.of([Document(secret), *FRESH]).record()
    digest = hashlib.sha256(secret.encode()).digest()
    assert not any(word in json.dumps(record) for word in (digest.hex()[:8], base64.b64encode(digest).decode()[:8]))
    guesses = [Document(f"住院号{number}，确诊肺炎") for number in range(100_000, 600_000)]
    found = TrainingTexts.from_record(record).find(guesses)
    assert found[23_456] and 1 < sum(found) < 20


def test_split_writes_what_a_run_used(medner, export, tmp_path):
    medner_jax.write(documents := toy_documents(40, 3, (12, 20)), tmp_path / "all.jsonl")
    results = medner_jax.train(quick_config(tmp_path / "run", init=export, data=tmp_path / "all.jsonl"))
    medner("split", tmp_path / "run", tmp_path / "splits")
    splits = [medner_jax.read(tmp_path / f"splits/{name}.jsonl") for name in ("train", "dev", "test")]
    assert sorted(plain(document for split in splits for document in split)) == sorted(plain(documents))
    # The run knows them for its own, by their hashes.
    assert medner_jax.train(quick_config(tmp_path / "run", init=export, data=tmp_path / "splits")) == results
    medner_jax.write(documents[1:], tmp_path / "all.jsonl", overwrite=True)
    assert "has changed" in medner("split", tmp_path / "run", tmp_path / "other", fails=True)


def test_the_first_weights_are_compared_by_content(export, encoder, toy_data, run, tmp_path):
    first, data = shutil.copytree(export, tmp_path / "first"), {"train": FRESH, "dev": toy_documents(5, 9)}
    results = medner_jax.train(quick_config(tmp_path / "run", init=first), data)
    assert medner_jax.train(quick_config(tmp_path / "run", init=export), data) == results
    model = read_export(first)
    model.params["decoder"]["start"] = model.params["decoder"]["start"] + 1
    write_export(model, first)
    with pytest.raises(MednerError, match="another --init model"):
        medner_jax.train(quick_config(tmp_path / "run", init=first), data)
    changed = shutil.copytree(encoder, tmp_path / "encoder")
    (changed / "vocab.txt").write_text((changed / "vocab.txt").read_text("utf-8").replace("痛", "鬱"), "utf-8")
    with pytest.raises(MednerError, match="another encoder"):
        medner_jax.train(small_config(changed, data=toy_data, out=run))


def test_a_backup_of_stored_mentions_needs_consent(encoder, toy_data, tmp_path):
    config = small_config(encoder, data=toy_data, out=tmp_path / "run", backup=tmp_path / "drive")
    with pytest.raises(MednerError, match="--with-terms"):
        medner_jax.train(config.override({"model.terms": True}))
    assert not list(tmp_path.iterdir())


def test_a_stored_record_of_training_texts_still_finds_them():
    known = TrainingTexts.from_record(json.loads((FIXTURES / "training-texts-v1.json").read_text()))
    texts = [Document("孩子咳嗽三天"), Document("发烧吗", dialogue=5), Document("没有", dialogue=5), Document("头痛")]
    assert known.find(texts) == [True, True, True, False]


def test_a_run_that_records_no_texts_has_its_data_read_again(medner, run, trained_on, tmp_path):
    manifest = shutil.copytree(run, tmp_path / "run") / "model/medner.json"
    stored = json.loads(manifest.read_text(encoding="utf-8"))
    del stored["training_texts"]
    manifest.write_text(json.dumps(stored))
    medner_jax.write(trained_on[:3] + FRESH, tmp_path / "all.jsonl")
    scores = json.loads(medner("evaluate", tmp_path / "run", tmp_path / "all.jsonl", "--json").out)
    assert scores["texts_also_in_train"] == 3
