"""The small student, and what it learns from a teacher."""

import json
import shutil

import jax
import numpy as np
import pytest

import medner_jax
from medner_jax import Document, MednerError, preset
from medner_jax.files import cache_folder
from medner_jax.training.inputs import corpus_for
from medner_jax.training.tasks.tagging import distillation
from medner_jax.weights.shrinking import principal_components

from support import STUDENT, TERMS, flags, plain, toy_documents

RAW = [document.text for document in toy_documents(200, 11)]


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    path = tmp_path_factory.mktemp("raw") / "ward-7.csv"
    path.write_text("编号,问题\n" + "".join(f"{n},{text}\n" for n, text in enumerate(RAW)), encoding="gb18030")
    return path


def taught_by(run, unlabelled, **settings):
    return preset("fast").override(
        {"teacher": run, "unlabelled": unlabelled, "read.text_columns": "问题", **STUDENT, **settings}
    )


def test_a_student_learns_terms_that_only_its_teacher_was_shown(run, unlabelled, medner, tmp_path):
    few = {label: terms[:1] for label, terms in TERMS.items()}
    medner_jax.write(toy_documents(30, 4, terms=few), tmp_path / "data" / "train.conll")
    medner_jax.write(toy_documents(30, 5), tmp_path / "data" / "dev.conll")
    out = tmp_path / "student"
    command = ["train", "--config", "fast", "--data", tmp_path / "data", "--out", out, *flags(STUDENT)]
    teaching = ["--teacher", run, "--unlabelled", unlabelled, "--text-column", "问题"]
    log = medner(*command, *teaching).err
    results = json.loads((out / "results.json").read_bytes())
    assert results["dev"]["f1"] > 0.95
    assert results["encoder"] == "small (character vectors from tiny-bert)"
    assert not any(text in log for text in RAW if len(text) > 8)
    manifest = (out / "model" / "medner.json").read_text(encoding="utf-8")
    assert "ward-7" not in manifest
    assert str(run.parent) not in manifest
    assert [e.text for e in medner_jax.load(out)("孩子恶心，吃了阿莫西林").entities] == ["恶心", "阿莫西林"]

    assert "has finished" in medner(*command, *teaching).err
    assert "other unlabelled data" in medner(*command, "--teacher", run, fails=True)


def test_the_teachers_own_data_is_the_default_and_held_out_texts_are_never_taught(run, toy_data, tmp_path):
    dev, test = (medner_jax.read(toy_data / f"{split}.jsonl") for split in ("dev", "test"))
    lines = [dev[0].text, f" {test[3].text}\u200b", "孩子發燒了", "孩子发烧了", "", "咳嗽呀"]
    (tmp_path / "raw.txt").write_text("\n".join(lines), encoding="utf-8")
    corpus = corpus_for(preset("fast").override({"teacher": run, "unlabelled": tmp_path / "raw.txt"}))
    assert plain(corpus.dev.documents) == plain(dev)
    assert [document.text for document in corpus.unlabelled.documents] == ["孩子發燒了", "咳嗽呀"]


def test_labelling_goes_on_from_its_cache_which_holds_no_text(run, recognizer, unlabelled, monkeypatch):
    monkeypatch.setattr(distillation, "_BLOCK_CHARACTERS", 1000)
    config, documents = taught_by(run, unlabelled), [Document(text) for text in RAW]
    earlier = set(cache_folder("teacher-labels").iterdir())
    first = distillation.label_with_teacher(documents, config, recognizer.labels, jax.devices())
    assert plain(first) == plain(recognizer.pipe(RAW))
    kept = sorted(set(cache_folder("teacher-labels").iterdir()) - earlier)
    assert len(kept) > 2
    assert not any("\\u" in path.read_text(encoding="ascii") for path in kept)
    kept[0].unlink()
    kept[1].write_text("[[")
    assert distillation.label_with_teacher(documents, config, recognizer.labels, jax.devices()) == first
    monkeypatch.setattr(distillation, "Recognizer", None)
    only_drugs = distillation.label_with_teacher(documents, config, ["drug"], jax.devices())
    assert {entity.label for document in only_drugs for entity in document.entities} == {"drug"}


def test_a_teacher_with_another_minimum_score_is_another_teacher(run, unlabelled, tmp_path):
    strict = shutil.copytree(run / "model", tmp_path / "strict")
    manifest = json.loads((strict / "medner.json").read_bytes())
    manifest["config"]["model.min_score"] = 1.0
    (strict / "medner.json").write_text(json.dumps(manifest))
    assert distillation.teacher_fingerprint(str(strict)) != distillation.teacher_fingerprint(str(run))
    documents = [Document(text) for text in RAW[:20]]
    usual, few = (
        distillation.label_with_teacher(documents, taught_by(teacher, unlabelled), manifest["labels"], jax.devices())
        for teacher in (run, strict)
    )
    assert sum(len(d.entities) for d in few) < sum(len(d.entities) for d in usual)


def test_what_cannot_teach_is_refused(run, unlabelled, toy_data, tmp_path):
    with pytest.raises(MednerError, match="needs a --teacher"):
        preset("fast").override({"unlabelled": unlabelled})
    with pytest.raises(MednerError, match=r"does not know these types.*organ"):
        corpus_for(taught_by(run, unlabelled), toy_documents(30, 0, terms={"organ": ["胃"]}))
    with pytest.raises(MednerError, match="is an export"):
        corpus_for(taught_by(shutil.copytree(run / "model", tmp_path / "export"), unlabelled))
    with pytest.raises(MednerError, match="no text that is not in the annotated data"):
        corpus_for(taught_by(run, toy_data / "test.jsonl", **{"read.text_columns": ()}))
    copy = shutil.copytree(run, tmp_path / "run")
    record = json.loads((copy / "config.json").read_bytes())
    for data, message in (("sample", "has changed"), ("gone", "cannot be read from here")):
        (copy / "config.json").write_text(json.dumps(record | {"config": record["config"] | {"data": data}}))
        with pytest.raises(MednerError, match=f"{message}.*--data"):
            corpus_for(taught_by(copy, unlabelled))


def test_principal_components_equal_those_of_a_singular_value_decomposition():
    table = np.random.default_rng(0).normal(size=(50, 8)) * np.arange(1, 9)[None] + 3
    left, sizes, _ = np.linalg.svd(table - table.mean(0), full_matrices=False)
    expected = left[:, :3] * sizes[:3]
    np.testing.assert_allclose(abs(principal_components(table, 3)), abs(expected / expected.std()), atol=1e-5)
