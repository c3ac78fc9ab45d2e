import csv
import json
import os
import pty
import time

import openpyxl
import pytest

import medner_jax
from medner_jax.inference import jobs

from support import FIXTURES, finish, json_lines, python, start, toy_documents


def mentions(record):
    return [entity["text"] for entity in record["entities"]]


def test_each_awkward_text_gets_its_row(predict, tmp_path):
    source = FIXTURES / "texts.jsonl"
    found = json_lines(predict(source).out)
    assert [{key: r[key] for key in ("id", "kind", "text")} for r in found] == json_lines(
        source.read_text(encoding="utf-8")
    )
    assert all(
        r["text"][e["start"] : e["end"]] == e["text"] and 0 < e["score"] <= 1 for r in found for e in r["entities"]
    )
    for name in ("out.csv", "out.xlsx", "out.jsonl", "out.json"):
        predict(source, "--out", tmp_path / name)
        assert [d.text for d in medner_jax.read(tmp_path / name)] == [
            r["text"] if "json" in name else r["text"].replace("\ud83d", "\ufffd") for r in found
        ]
    assert len(list(tmp_path.iterdir())) == 4


def test_a_gbk_table_becomes_a_spreadsheet(predict, tmp_path):
    (tmp_path / "in.csv").write_bytes("编号,问,答\r\n007,孩子头痛,吃了布洛芬\r\n,,\r\n".encode("gbk"))
    predict(tmp_path / "in.csv", "--text-column", "问", "答", "--out", tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    found = [
        [dict(zip(header, row, strict=True))[name] for name in ("document", "编号", "entity", "start", "entity_column")]
        for row in rows
    ]
    assert found == [[1, "007", "头痛", 2, "问"], [1, "007", "布洛芬", 7, "答"], [2, None, None, None, None]]


def test_folders_and_annotated_files(predict, tmp_path):
    (tmp_path / "10.txt").write_text("孩子发烧\n\n", encoding="utf-8")
    medner_jax.write(
        [medner_jax.Document("孩子头痛", (medner_jax.Entity(0, 2, "gold", "孩子"),))], tmp_path / "2.conll"
    )
    found = [(r["file"], r["text"], mentions(r)) for r in json_lines(predict(tmp_path).out)]
    first, second = str(tmp_path / "2.conll"), str(tmp_path / "10.txt")
    assert found == [(first, "孩子头痛", ["头痛"]), (second, "孩子发烧", ["发烧"]), (second, "", [])]


def test_a_bad_row_is_reported_before_the_model_is_loaded(medner, run, tmp_path, monkeypatch):
    monkeypatch.setattr(medner_jax, "load", None)
    (tmp_path / "in.jsonl").write_text('{"text": "a"}\n{"txt": "b"}\n')
    assert "line 2" in medner("predict", run, tmp_path / "in.jsonl", "--out", tmp_path / "out.csv", fails=True)
    assert "also an input" in medner(
        "predict", run, tmp_path / "in.jsonl", "--out", tmp_path / "in.jsonl", "--overwrite", fails=True
    )
    assert "not a model" in medner("predict", tmp_path, "--text", "a", fails=True)


def test_a_killed_job_goes_on_where_it_stopped(run, tmp_path):
    texts = [document.text for document in toy_documents(500, 0)] * 30
    (tmp_path / "in.txt").write_text("\n".join(texts), encoding="utf-8")
    command = ("predict", run, tmp_path / "in.txt", "--out", tmp_path / "out.csv", "--precision", "float32")
    process = start(*command)
    while not any(path.stat().st_size > 50_000 for path in tmp_path.glob("out.csv.partial/rows-*")):
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert not (tmp_path / "out.csv").exists()
    assert "Going on after" in finish(start(*command))[1]
    found = medner_jax.read(tmp_path / "out.csv")
    assert [document.text for document in found] == texts
    assert [[e.text for e in d.entities] for d in found[-500:]] == [[e.text for e in d.entities] for d in found[:500]]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out.csv"]


def test_stored_rows_are_kept_only_while_they_match_the_input(predict, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    source, out = tmp_path / "in.csv", tmp_path / "out.tsv"
    source.write_text("id,text\n1,孩子头痛\n2,孩子发烧\n3,孩子咳嗽\n", encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_publish", interrupt)
        predict(source, "--out", out, fails=True)
    source.write_text("id,text\n1,孩子头痛\n2,孩子恶心\n3,孩子咳嗽\n", encoding="utf-8")
    assert "Going on after 1 row " in predict(source, "--out", out).err
    rows = csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines(), delimiter="\t")
    assert [(row["id"], row["entity"]) for row in rows] == [("1", "头痛"), ("2", "恶心"), ("3", "咳嗽")]


def test_a_pipe_gets_json_lines_in_utf8_and_a_terminal_gets_colour(run):
    command = ("predict", run, "--precision", "float32")
    out, _ = finish(
        start(*command, stdin=-1, env={"PYTHONIOENCODING": "gbk"}), stdin='{"text": "孩子头痛😭", "id": "007"}\n'
    )
    assert (mentions(json.loads(out)), json.loads(out)["id"]) == (["头痛"], "007")
    screen, terminal = pty.openpty()
    finish(
        start(*command, "--text", "孩子头痛\x1b[2J", stdout=terminal, env={"TERM": "xterm-256color", "NO_COLOR": ""})
    )
    shown = os.read(screen, 4096).decode()
    assert "m头痛\x1b[0m" in shown
    assert "\x1b[2J" not in shown


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["train", "--help"],
        ["convert", str(FIXTURES / "cases/03_bmes.char.bmes"), "-"],
        ["inspect", "sample", "--encoder.name", str(FIXTURES / "export-v1")],
        ["train", "--data", "absent"],
        ["assess", str(FIXTURES / "export-v1.expected.jsonl")],
        ["table", str(FIXTURES / "export-v1.expected.jsonl")],
    ],
)
def test_commands_that_need_no_model_do_not_import_jax(arguments):
    watch = "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules, end='!'))"
    printed = python(f"{watch}; from medner_jax.cli import main; main({arguments!r})")
    assert "False!" in printed
    assert "Traceback" not in printed
