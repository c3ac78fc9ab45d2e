import json
import shutil

import pytest

import medner_jax
from medner_jax import MednerError
from medner_jax.model.export import read_export

from support import FIXTURES, finish, hub, hub_environment, json_lines, serving, spans, start, toy_documents

TEXT = "孩子头痛三天了，医生说肺炎，吃了阿莫西林。"


def assert_same_entities(records, document):
    assert [(e["start"], e["end"], e["label"]) for e in records] == spans(document) != []
    assert [e["score"] for e in records] == pytest.approx([e.score for e in document.entities], abs=1e-4)


@pytest.fixture
def export(run, tmp_path, medner):
    medner("export", run, tmp_path / "export")
    return tmp_path / "export"


def test_an_export_needs_no_network_cache_or_encoder(export, recognizer, encoder, tmp_path):
    hidden = encoder.rename(encoder.with_name("hidden"))
    try:
        with serving(lambda path: (500, {}, b"")) as (address, asked):
            environment = hub_environment(address, tmp_path / "empty")
            out, _ = finish(start("predict", export, "--text", TEXT, "--precision", "float32", env=environment))
    finally:
        hidden.rename(encoder)
    assert_same_entities(json_lines(out)[0]["entities"], recognizer(TEXT))
    assert asked == []


def test_an_export_loads_from_the_hub_and_then_without_it(export, recognizer, tmp_path):
    command = ("predict", "hf:someone/tagger", "--text", TEXT, "--precision", "float32")
    with hub({"someone/tagger": export}) as (address, _):
        environment = hub_environment(address, tmp_path / "cache")
        out, _ = finish(start(*command, env=environment))
    assert_same_entities(json_lines(out)[0]["entities"], recognizer(TEXT))
    assert finish(start(*command, env=environment))[0] == out


def test_the_card_gives_data_encoder_scores_and_limits(export, run):
    card = (export / "README.md").read_text(encoding="utf-8")
    f1 = json.loads((run / "results.json").read_bytes())["test"]["f1"]
    for fact in (
        "toy, 150 training texts",
        "tiny-bert",
        f"| {100 * f1:.1f} |",
        "not for diagnosis",
        "**Format version**: 1",
    ):
        assert fact in card


def test_an_export_holds_no_path_and_no_training_sentence(export, tmp_path_factory):
    content = b"".join(path.read_bytes() for path in export.rglob("*") if path.is_file())
    assert tmp_path_factory.getbasetemp().name.encode() not in content
    assert not any(d.text.encode() in content for d in toy_documents(150, 0, (3, 20)) if len(d.text) > 8)


def test_export_replaces_only_an_export_and_only_when_told(export, run, medner, tmp_path):
    assert "--overwrite" in medner("export", run, export, fails=True)
    medner("export", run, export, "--overwrite")
    (export / "notes.txt").write_text("mine")
    assert "more than an export" in medner("export", run, export, "--overwrite", fails=True)
    assert "inside the other" in medner("export", run, run, "--overwrite", fails=True)
    assert (export / "notes.txt").exists()


def test_damage_to_any_file_is_reported_or_harmless(export, tmp_path):
    from medner_jax.model.export import read_export

    whole, refused = read_export(export), 0
    for path in [path for path in export.rglob("*") if path.is_file()]:
        content, middle = path.read_bytes(), path.stat().st_size // 2
        for damaged in (content[:middle], content[:middle] + bytes(8) + content[middle + 8 :]):
            path.write_bytes(damaged)
            try:
                assert read_export(export).checksum == whole.checksum
                assert path.name not in ("vocab.txt", "medner.json")
            except MednerError as error:
                assert "again" in str(error)
                refused += 1
        path.write_bytes(content)
    assert refused >= 8
    shutil.rmtree(export / "params")
    with pytest.raises(MednerError, match="incomplete"):
        medner_jax.load(export)


def test_a_newer_format_is_refused(export):
    manifest = json.loads((export / "medner.json").read_bytes())
    (export / "medner.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(MednerError, match=r"format version 2.*Upgrade"):
        medner_jax.load(export)


def test_the_first_format_still_opens():
    """Users hold exports like this one. Never regenerate it: migrate it."""
    recognizer = medner_jax.load(FIXTURES / "export-v1", precision="float32")
    for record in json_lines((FIXTURES / "export-v1.expected.jsonl").read_text(encoding="utf-8")):
        assert_same_entities(record["entities"], recognizer(record["text"]))


def test_only_the_settings_that_prediction_needs_must_be_known(tmp_path):
    folder = shutil.copytree(FIXTURES / "export-v1", tmp_path / "export")
    manifest = json.loads((folder / "medner.json").read_text(encoding="utf-8"))
    manifest["config"] |= {"train.a_later_setting": 1, "another": None, "train.epochs": "many"}
    manifest["about"]["a_later_fact"] = 1
    (folder / "medner.json").write_text(json.dumps(manifest))
    assert read_export(folder).provenance.encoder == "tiny-bert"
    manifest["config"]["model.a_later_layer"] = True
    (folder / "medner.json").write_text(json.dumps(manifest))
    with pytest.raises(MednerError, match=r"model\.a_later_layer\. Upgrade"):
        read_export(folder)
