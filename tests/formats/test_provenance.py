"""Who wrote a text, and where it was read, must survive every format, and stay apart from the user's columns."""

import json
import shutil

import pytest

import medner_jax
from medner_jax import MednerError
from medner_jax.records import Column
from medner_jax.records.review import mark_reviewed

from support import FIXTURES, json_lines

COLUMNS = (Column("q", 0, 3, "patient"), Column("resp", 4, 12, "doctor"))
FORMATS = [("jsonl", "jsonl"), ("csv", "csv"), ("xlsx", "xlsx"), ("jsonl", "doccano"), ("json", "label-studio")]


@pytest.fixture
def annotate(medner, tmp_path):
    (tmp_path / "terms.tsv").write_text("头痛\tsymptom\n发烧\tsymptom\n咳嗽\tsymptom\n", encoding="utf-8")
    return lambda *words, **options: medner("annotate", *words, "--dictionary", tmp_path / "terms.tsv", **options)


def states(documents):
    return [
        {state: [entry["concept"] for entry in record[state]] for state in ("present", "denied") if record[state]}
        for record in medner_jax.table(documents)
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_stored_annotations_open(version):
    folder = FIXTURES / f"annotations-v{version}"
    strangers = medner_jax.read(folder / "dialogues.jsonl")
    assert [(d.origin.file, d.fields, d.awaits_review) for d in strangers] == [(f"in/{n}.csv", {}, True) for n in "ab"]
    assert states(strangers) == [{}, {}]
    for name in ("columns.jsonl", "columns.csv"):
        (row,) = medner_jax.read(folder / name)
        assert (row.columns, row.fields) == (COLUMNS, {"id": "7", "q": "我头痛", "resp": "感冒的症状有发烧"})
        assert not any(entity.fields for entity in row.entities)


def test_predict_keeps_apart_the_dialogues_of_a_stored_file(predict):
    for version in (1, 2):
        rows = json_lines(predict(FIXTURES / f"annotations-v{version}/dialogues.jsonl").out)
        assert [row["medner"]["file"] for row in rows] == ["in/a.csv", "in/b.csv"]


@pytest.mark.parametrize(("suffix", "format_name"), FORMATS)
def test_speakers_and_files_survive_each_format(medner, tmp_path, suffix, format_name):
    for name in ("columns", "dialogues"):
        source, out = FIXTURES / f"annotations-v2/{name}.jsonl", tmp_path / f"{name}.{suffix}"
        medner("convert", source, out, "--format", format_name, "--mark-reviewed")
        before, after = medner_jax.read(source), medner_jax.read(out)
        assert [(d.columns, d.origin, d.fields) for d in after] == [(d.columns, d.origin, d.fields) for d in before]
        assert states(after) == ([{"present": ["头痛"]}] if name == "columns" else [{}, {}])


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("name", ["file", "sheet"])
def test_the_users_own_columns_neither_split_nor_join_dialogues(annotate, tmp_path, name, suffix):
    (folder := tmp_path / "in").mkdir()
    for file, reply in (("a", "没有"), ("b", "有")):
        rows = f"dialogue,speaker,text,{name}\n1,医生,孩子发烧吗？,1.txt\n1,患者,{reply},2.txt\n"
        (folder / f"{file}.csv").write_text(rows, encoding="utf-8")
    for source, expected in ((folder / "a.csv", ["denied"]), (folder, ["denied", "present"])):
        annotate(source, "--out", tmp_path / f"out.{suffix}", "--overwrite")
        found = medner_jax.read(tmp_path / f"out.{suffix}")
        assert states(found) == [{state: ["发热"]} for state in expected]
        assert [document.fields for document in found[:2]] == [{name: "1.txt"}, {name: "2.txt"}]


def test_an_edited_or_newer_record_is_refused(tmp_path):
    (record,) = json_lines((FIXTURES / "annotations-v2/columns.jsonl").read_text(encoding="utf-8"))
    changes = {
        "no longer fits": {"text": record["text"] + "啊"},
        "Upgrade": {"medner": {"version": 3}},
        "damaged": {"medner": {"version": 2, "columns": [1]}},
    }
    for message, change in changes.items():
        (tmp_path / "a.jsonl").write_text(json.dumps(record | change))
        with pytest.raises(MednerError, match=message):
            medner_jax.read(tmp_path / "a.jsonl")


def test_columns_with_unknown_writers_are_asked_about(medner, predict, annotate, tmp_path):
    source = shutil.copy(FIXTURES / "mistakes/unknown-roles.csv", tmp_path)
    medner("convert", source, tmp_path / "joined.jsonl", "--text-column", "q", "resp")
    for command in (predict, annotate):
        for words in ([source, "--text-column", "q", "resp"], [tmp_path / "joined.jsonl"]):
            assert "who wrote q and resp" in command(*words, fails=True)
    assert "who wrote resp" in annotate(source, "--patient-column", "q", "--text-column", "resp", fails=True)
    assert annotate(source, "--text-column", "q", "resp", "--status", "none").out
    annotate(source, "--text-column", "q", "--doctor-column", "resp", "--out", tmp_path / "found.jsonl")
    assert states(medner_jax.read(tmp_path / "found.jsonl")) == [{"present": ["头痛"]}]


def test_the_parts_of_a_note_need_no_roles(annotate, tmp_path):
    (tmp_path / "a.csv").write_text("主诉,现病史,入院诊断\n头痛,没有发烧,咳嗽\n", encoding="utf-8")
    annotate(tmp_path / "a.csv", "--text-column", "主诉", "现病史", "入院诊断", "--out", tmp_path / "found.jsonl")
    assert states(medner_jax.read(tmp_path / "found.jsonl")) == [{"present": ["头痛", "咳嗽"], "denied": ["发热"]}]


def test_a_doctors_column_by_itself_stays_a_doctors_when_it_is_assessed_again(medner, annotate, tmp_path):
    (tmp_path / "a.csv").write_text("answer\n感冒的症状有发烧\n", encoding="utf-8")
    annotate(tmp_path / "a.csv", "--text-column", "answer", "--out", tmp_path / "found.jsonl")
    (row,) = json_lines(medner("assess", tmp_path / "found.jsonl", "--replace").out)
    assert row["entities"][0]["subject"] == "general"


def test_a_spreadsheet_grows_in_step_with_long_columns(annotate, tmp_path):
    sizes = []
    for repeats in (1_000, 2_000):
        cell = "孩子头痛两天了还不见好。" * repeats
        (tmp_path / "a.csv").write_text(f"ask,answer\n{cell},{cell}\n", encoding="utf-8")
        annotate(tmp_path / "a.csv", "--text-column", "ask", "answer", "--out", tmp_path / "out.csv", "--overwrite")
        sizes.append((tmp_path / "out.csv").stat().st_size)
    assert sizes[1] < 2.1 * sizes[0]
    assert medner_jax.read(tmp_path / "out.csv")[0].fields == {"ask": cell, "answer": cell}


def test_a_dialogue_with_no_known_doctor_is_asked_about(annotate, recognizer, tmp_path):
    (tmp_path / "a.csv").write_text(
        "dialogue,speaker,text\n1,张三,孩子头痛\n1,李四,感冒的症状有发烧\n", encoding="utf-8"
    )
    message = annotate(tmp_path / "a.csv", fails=True)
    assert "--status-rules" in message and "张三" not in message
    (tmp_path / "rules.toml").write_text('[speakers]\ndoctor = "李四"\n', encoding="utf-8")
    annotate(tmp_path / "a.csv", "--status-rules", tmp_path / "rules.toml", "--out", tmp_path / "found.jsonl")
    found = medner_jax.read(tmp_path / "found.jsonl")
    assert states(found) == [{"present": ["头痛"]}]
    assert medner_jax.evaluate(recognizer, list(map(mark_reviewed, found)))["support"] == 2


@pytest.mark.parametrize("reply", ["回答摘要", "回复情况", "医生诊断"])
def test_a_reply_with_a_name_like_a_notes_is_asked_about(annotate, tmp_path, reply):
    (tmp_path / "a.csv").write_text(f"问题,{reply}\n我头痛,感冒的症状有发烧\n", encoding="utf-8")
    assert f"who wrote {reply}" in annotate(tmp_path / "a.csv", "--text-column", "问题", reply, fails=True)


def test_the_question_is_asked_when_the_findings_are_assessed_later(medner, annotate, tmp_path):
    found = tmp_path / "found.jsonl"
    annotate(FIXTURES / "mistakes/unknown-roles.csv", "--text-column", "q", "resp", "--status", "none", "--out", found)
    assert all("who wrote q and resp" in medner(command, found, fails=True) for command in ("table", "assess"))
    (record,) = json_lines(medner("table", found, "--patient-column", "q", "--doctor-column", "resp").out)
    assert [entry["concept"] for entry in record["present"]] == ["头痛"]


@pytest.mark.parametrize("last", ["1,", ","])
@pytest.mark.parametrize("header", ["dialogue,speaker", "号,谁"])
def test_a_blank_speaker_is_the_one_above(annotate, tmp_path, header, last):
    rows = f"{header},text\n1,患者,我头痛\n1,医生,好\n{last},感冒的症状有发烧\n2,,我咳嗽\n"
    (tmp_path / "a.csv").write_text(rows, encoding="utf-8")
    options = [] if header.isascii() else ["--dialogue-column", "号", "--speaker-column", "谁"]
    annotate(tmp_path / "a.csv", *options, "--out", tmp_path / "found.jsonl")
    assert states(medner_jax.read(tmp_path / "found.jsonl")) == [{"present": ["头痛"]}, {"present": ["咳嗽"]}]


@pytest.mark.parametrize(
    ("names", "more", "records"), [("logs/part-{}", {}, 2), ("{}.wav", {"score": 1.0}, 2), ("{}.wav", {}, 1)]
)
def test_a_file_field_from_version_1_still_keeps_patients_apart(tmp_path, names, more, records):
    entities = [{"start": 0, "end": 2, "label": "symptom", **more}]
    rows = [{"text": "头痛", "entities": entities, "dialogue": 1, "file": names.format(number)} for number in (1, 2)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert len(states(medner_jax.read(tmp_path / "a.jsonl"))) == records


def test_a_dialogue_with_a_reused_number_is_accepted_only_once(medner, tmp_path):
    for name, text in (("january", "头痛"), ("february", "咳嗽"), ("february-again", "咳嗽")):
        medner_jax.write(medner_jax.Document(text, dialogue=1), tmp_path / f"{name}.jsonl")
        medner("accept", tmp_path / f"{name}.jsonl", "--data", tmp_path / "data.jsonl")
    assert [document.text for document in medner_jax.read(tmp_path / "data.jsonl")] == ["头痛", "咳嗽"]
    assert len(medner_jax.table(medner_jax.read(tmp_path / "data.jsonl"))) == 2
