import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import medner_jax
from medner_jax import Document, Entity, MednerError, ReadConfig
from medner_jax.annotation.masking import Masker
from medner_jax.corpora import load_corpus
from medner_jax.records.review import certainty, mark_unreviewed

from support import SMALL, awaiting_review, flags, json_lines, marked, plain, toy_documents


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "terms.tsv").write_text("头痛\tsymptom\n发烧\tsymptom\n三天\ttime\n", encoding="utf-8")
    (tmp_path / "rules.tsv").write_text("[無无]发烧\tNS\n體溫(?P<entity>\\d+(\\.\\d)?)\tvalue\n", encoding="utf-8")
    (tmp_path / "texts.txt").write_text("头痛三天，没有发烧\n你好\n", encoding="utf-8")
    return tmp_path


def test_priority_is_person_rule_dictionary_model(files, recognizer):
    human = marked("[我头痛|disease]，无发烧，体温３８.５，三天了，吃了布洛芬")
    [document] = medner_jax.annotate([human], dictionary="terms.tsv", rules="rules.tsv", model=recognizer)
    unknown_words = ("体温", "体", "温")  # The tiny model has never seen them, and may mark them.
    assert [(e.text, e.label, e.source) for e in document.entities if e.text not in unknown_words] == [
        ("我头痛", "disease", "human"),
        ("无发烧", "NS", "rule"),
        ("３８.５", "value", "rule"),
        ("三天", "time", "dictionary"),
        ("布洛芬", "drug", "model"),
    ]
    assert document.entities[0].status is None
    assert awaiting_review([document]) == [True]


def test_annotating_again_replaces_only_the_machines_labels(files):
    first = medner_jax.annotate([marked("[头|body]痛三天"), marked("[发烧|+]"), "你好"], dictionary="terms.tsv")
    assert awaiting_review(first) == [True, False, True]
    again = medner_jax.annotate(first, rules="rules.tsv")
    assert [[entity.text for entity in document.entities] for document in again] == [["头"], ["发烧"], []]
    assert awaiting_review(again) == [True, False, True]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.xlsx", "doccano", "label-studio"])
def test_no_format_lets_proposals_pass_as_reviewed(files, medner, name):
    out = [name] if "." in name else ["a.json", "--format", name]
    medner("annotate", "texts.txt", "--dictionary", "terms.tsv", "--out", *out)
    read = medner_jax.read(out[0])
    assert awaiting_review(read) == ([] if name == "label-studio" else [True, True])
    if read:
        medner("convert", out[0], "b.conll")
        assert awaiting_review(medner_jax.read("b.conll")) == [True, True]
        medner("convert", out[0], "b.jsonl", "--mark-reviewed")
        assert awaiting_review(medner_jax.read("b.jsonl")) == [False, False]
        assert plain(medner_jax.read("b.jsonl")) == plain(read)


def test_tasks_come_with_a_config_for_their_labels(files, medner):
    (files / "terms.tsv").write_text('头痛\t<a&"b>\n布洛芬\tdrug\n', encoding="utf-8")
    medner("annotate", "texts.txt", "--dictionary", "terms.tsv", "--out", "tasks.json", "--format", "label-studio")
    assert [label.get("value") for label in ElementTree.parse("tasks.xml").iter("Label")] == ['<a&"b>', "drug"]
    task = json.loads((files / "tasks.json").read_bytes())[0]
    assert task["data"] == {"text": "头痛三天，没有发烧"} and "annotations" not in task
    assert task["predictions"][0]["result"][0]["meta"] == {"text": ["source: dictionary"]}


def test_the_least_sure_come_first_and_reviewed_texts_are_skipped(files, medner, predict, run):
    documents = toy_documents(12, 5)
    turns = [Document(text, dialogue="a", annotated=False) for text in ("癣头恶阿莫西", "孩子咳嗽")]
    medner_jax.write([*(Document(d.text, annotated=False) for d in documents), *turns], "pool.jsonl")
    medner_jax.write(documents[:3], "done.jsonl")
    command = ["annotate", "pool.jsonl", "--model", run, "--least-sure-first", "--skip", "done.jsonl"]
    medner(*command, "--out", "all.jsonl")
    ordered = medner_jax.read("all.jsonl")
    assert sorted(d.text for d in ordered) == sorted(d.text for d in documents[3:] + turns)
    scores = [certainty(document) for document in ordered if document.dialogue is None]
    assert scores == sorted(scores) and scores[0] < scores[-1]
    place = [document.dialogue for document in ordered].index("a")
    limited = [record["text"] for record in json_lines(medner(*command, "--limit", place + 1).out)]
    assert limited == [document.text for document in ordered[:place] + turns]


def test_a_runaway_or_broken_pattern_is_named(files, medner, monkeypatch):
    monkeypatch.setattr("medner_jax.annotation.patterns._SECONDS", 0.05)
    (files / "texts.txt").write_text("痛" * 60 + "！", encoding="utf-8")
    for pattern, cause in (("^(痛|痛痛)+$", "takes too long"), ("(痛", "not a regular expression")):
        (files / "rules.tsv").write_text(f"#\n{pattern}\tx\n", encoding="utf-8")
        message = medner("annotate", "texts.txt", "--rules", "rules.tsv", fails=True)
        assert "line 2" in message and cause in message and "痛" not in message


SECRETS = [
    "13812345678", "138 1234 5678", "+86 138-1234-5678", "１３８１２３４５６７８", "138\u200b12345678", "010-62345678",
    "0755 - 26551234", "(0755)23456789",
    "11010519491231002X", "110105 19491231 002x", "110105491231002", "Li.Ming@example.com.cn",
]  # fmt: skip


@given(st.sampled_from(SECRETS), st.text("头痛😀，：\n", max_size=5), st.text("头痛😀，。 ", max_size=5))
def test_masking_hides_a_secret_and_nothing_else(secret, before, after):
    assert Masker().text(before + secret + after) == before + "*" * len(secret) + after


@pytest.mark.parametrize(
    "text",
    ["血压138/90，体温38.5", "2024-01-15 13:45", "白细胞 13.5 12.8 11.9", "20240115", "5mg@bid", "0.13812345678901"],
)
def test_masking_leaves_clinical_numbers(text):
    assert Masker().text(text) == text


def test_masking_takes_a_local_number_by_its_cue_and_ends_an_address_at_a_full_stop():
    assert Masker().text("电话： 65529988，a@qq.com。CT正常") == "电话： ********，********。CT正常"


@pytest.mark.parametrize("options", [["--negation", "chunks"], ["--format", "doccano"]])
def test_conversion_keeps_predictions_unreviewed(files, medner, options):
    denied = Document("没有发烧", (Entity(2, 4, "symptom", "发烧", 0.9, status="absent"),))
    medner_jax.write([denied, Document("你好")], "found.jsonl")
    medner("convert", "found.jsonl", "out.jsonl", *options)
    assert awaiting_review(medner_jax.read("out.jsonl")) == [True, True]


def test_annotate_refuses_to_lose_corrections(files, medner):
    span = {"start": 0, "end": 2, "label": "disease"}
    for record, options, cause in (
        ({"text": "头痛", "entities": [span | {"source": "rule"}], "reviewed": True}, [], "--mark-reviewed"),
        (
            {"text": "头痛\n好", "entities": [span], "a": "头痛", "b": "好"},
            ["--text-column", "a", "b"],
            "column options",
        ),
    ):
        (files / "in.jsonl").write_text(json.dumps(record))
        assert cause in medner("annotate", "in.jsonl", "--dictionary", "terms.tsv", *options, fails=True)


def test_every_copy_of_a_reviewed_text_is_skipped(files, medner):
    (files / "texts.txt").write_text("头痛\n头痛\n发烧\n", encoding="utf-8")
    medner_jax.write([marked("[头痛|+]")], "done.jsonl")
    out = medner("annotate", "texts.txt", "--dictionary", "terms.tsv", "--skip", "done.jsonl").out
    assert [record["text"] for record in json_lines(out)] == ["发烧"]


def test_masking_reaches_every_copied_field(files, medner):
    fields = {"tel": 13812345678, "card": 1.10105194912310e17, "more": {"a": ["a@example.com"], "13812345678": 1}}
    contact = Entity(2, 13, "contact", "13812345678", concept="13812345678", fields={"note": "13812345678"})
    first = Document("电话13812345678头痛", (contact,), fields | {"age": 3}, dialogue="13812345678")
    medner_jax.write([first, Document("发烧", dialogue=13912345678, annotated=False)], "in.jsonl")
    result = medner("annotate", "in.jsonl", "--dictionary", "terms.tsv", "--mask")
    assert not any(secret in result.out + result.err for secret in ("12345678", "1949", "example"))
    one, other = json_lines(result.out)
    assert [(e["start"], e["text"]) for e in one["entities"]] == [(2, "*" * 11), (13, "头痛")]
    assert one["dialogue"] != other["dialogue"] and one["age"] == 3


def test_masking_several_columns(files, medner):
    (files / "in.csv").write_text("ask,answer\n头痛 13812345678,发烧吗\n", encoding="utf-8")
    command = ["annotate", "in.csv", "--patient-column", "ask", "--doctor-column", "answer", "--mask"]
    [record] = json_lines(medner(*command, "--dictionary", "terms.tsv").out)
    assert (record["ask"], record["text"]) == ("头痛 ***********", "头痛 ***********\n发烧吗")
    assert [(e["column"], e["status"]) for e in record["entities"]] == [("ask", "present"), ("answer", "uncertain")]


def test_machine_labels_need_a_flag_and_join_train_alone(files):
    people = toy_documents(30, 0)
    machine = list(map(mark_unreviewed, toy_documents(40, 1) + people))
    medner_jax.write(machine + people, "mixed.jsonl")
    plainly, flagged = (load_corpus("mixed.jsonl", ReadConfig(), machine_labels=flag) for flag in (False, True))
    assert sum(len(split.documents) for split in plainly.splits.values()) == 30
    assert (flagged.dev, flagged.test) == (plainly.dev, plainly.test)
    assert plain(flagged.train.documents) == plain([*plainly.train.documents, *machine[:40]])
    for flag, cause in ((False, "--machine-labels"), (True, "cannot score a model")):
        with pytest.raises(MednerError, match=cause):
            load_corpus(machine, ReadConfig(), machine_labels=flag)
    with pytest.raises(MednerError, match="never dev gold"):
        load_corpus({"train": people, "dev": machine}, ReadConfig(), machine_labels=True)
    assert load_corpus({"train": people, "test": machine}, ReadConfig(), machine_labels=True).test is None


def test_predictions_are_not_gold(files, medner, predict, run, recognizer):
    predict("texts.txt", "--out", "found.jsonl")
    assert awaiting_review(medner_jax.read("found.jsonl")) == [True, True]
    assert "nobody has reviewed" in medner("evaluate", run, "found.jsonl", fails=True)
    with pytest.raises(MednerError, match="nobody has reviewed"):
        medner_jax.evaluate(recognizer, medner_jax.read("found.jsonl"))


def test_the_flag_trains_on_proposals(files, medner, encoder):
    (files / "data").mkdir()
    texts = [document.text for document in toy_documents(20, 0)]
    medner_jax.write(medner_jax.annotate(texts, dictionary="terms.tsv"), "data/train.jsonl")
    medner_jax.write(toy_documents(5, 1), "data/dev.jsonl")
    command = ["train", "--config", "softmax", "--data", "data", "--encoder.name", encoder, *flags(SMALL)]
    assert "--machine-labels" in medner(*command, fails=True)
    assert "join the training set: 20 of 20" in medner(*command, "--machine-labels").err
    assert medner_jax.load("runs/softmax-data").labels == ("symptom", "time")
