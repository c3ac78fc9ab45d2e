import csv
import dataclasses
import json
import os

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import medner_jax
from medner_jax import Document, Entity, MednerError
from medner_jax.formats.writers import spreadsheets

from support import documents, plain, toy_documents

ONE_LINE = [*"头痛 \t\u3000\xa0#O01=+-@'\",;\\<&😭\u2028\u200b\x0c", "<r>", "</r>", "_x0041_", '{"']
ANYTHING = [*ONE_LINE, "\n", "\r\n", "\r", "\ufeff", "\x00"]
FULL = Document(
    "没有头痛",
    (Entity(2, 4, "sym", "头痛", 0.75, "model", "头疼", "absent", "没有", "mother", True, "三天", {"note": "x"}),),
    {"id": "007", "科室": "内科"},
    "d1",
    "患者",
)


def round_trip(written, folder, name, format=None):
    medner_jax.write(written, folder / name, format=format, overwrite=True)
    return medner_jax.read(folder / name)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("a.jsonl", None),
        ("a.json", None),
        ("a.jsonl", "doccano"),
        ("a.json", "label-studio"),
        ("a.csv", None),
        ("a.tsv", None),
        ("a.xlsx", None),
    ],
)
@settings(max_examples=80)
@given(st.lists(documents(ANYTHING), min_size=1, max_size=4))
def test_round_trip(tmp_path, name, format, written):
    assert plain(round_trip(written, tmp_path, name, format)) == plain(written)


@settings(max_examples=200)
@given(st.lists(documents(ONE_LINE, flat=True, min_size=1), min_size=1, max_size=4))
def test_conll_round_trip(tmp_path, written):
    assert plain(round_trip(written, tmp_path, "a.conll")) == plain(written)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.xlsx"])
def test_these_formats_hold_everything(tmp_path, name, capsys):
    assert round_trip([FULL], tmp_path, name) == [FULL]
    assert capsys.readouterr().err == ""


def test_what_a_format_cannot_hold_is_counted(tmp_path, capsys):
    nested = Document("肺炎\n\ud83d", (Entity(0, 2, "dis", "肺炎"), Entity(0, 1, "bod", "肺")))
    assert plain(round_trip([nested, Document(""), FULL], tmp_path, "a.conll"))[0] == ("肺炎 \ufffd", [(0, 2, "dis")])
    log = capsys.readouterr().err
    for loss in (
        "longest is kept): 1",
        "empty texts left out: 1",
        "as spaces: 1",
        "U+FFFD: 1",
        "their status: 1",
        "other fields: 1",
    ):
        assert loss in log
    assert round_trip([nested], tmp_path, "a.jsonl") == [nested]


def test_a_models_entities_reach_label_studio_as_predictions(tmp_path):
    assert round_trip([FULL, Document("好的")], tmp_path, "a.json", "label-studio") == []
    task, _ = json.loads((tmp_path / "a.json").read_bytes())
    assert task["predictions"][0]["result"][0]["value"] == {"start": 2, "end": 4, "text": "头痛", "labels": ["sym"]}


DANGEROUS = Document(
    "=1+1",
    (Entity(0, 2, "@x", "=1"),),
    {"id": "007", "=name": "+86", "n": "-5", "card": 110101199003071234, "label": "mine"},
)


def test_formulas_and_ids_stay_text_in_excel(tmp_path):
    medner_jax.write([DANGEROUS, Document("无")], tmp_path / "a.xlsx")
    header, first, second = openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows()
    cells = {name.value: cell.value for name, cell in zip(header, first, strict=True)}
    assert cells == {
        "document": 1,
        "id": "007",
        "=name": "+86",
        "n": "-5",
        "card": "110101199003071234",
        "input_label": "mine",
    } | {"text": "=1+1", "start": 0, "end": 2, "label": "@x", "entity": "=1"}
    assert {cell.data_type for cell in (*header, *first)} == {"s", "n"}
    assert [cell.value for cell in second if cell.value] == [2, "无"]


def test_formulas_stay_text_in_csv(tmp_path):
    medner_jax.write([DANGEROUS], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row[name] for name in ("text", "label", "entity", "'=name", "n", "id")] == [
        "'=1+1",
        "'@x",
        "'=1",
        "'+86",
        "-5",
        "007",
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_rows_go_on_to_a_new_sheet(tmp_path, monkeypatch, name):
    monkeypatch.setattr(spreadsheets, "SHEET_ROWS", 10)
    written = toy_documents(12, 0)
    medner_jax.write(written, tmp_path / name)
    if name == "a.xlsx":
        sizes = [sheet.max_row for sheet in openpyxl.load_workbook(tmp_path / name)]
    else:
        sizes = [len(path.read_bytes().splitlines()) for path in tmp_path.iterdir()]
    assert len(sizes) > 2
    assert max(sizes) <= 10
    assert plain(medner_jax.read(tmp_path)) == plain(written)
    medner_jax.write(written[:1], tmp_path / name, overwrite=True)
    assert plain(medner_jax.read(tmp_path)) == plain(written[:1])


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_text_too_long_for_a_cell_goes_in_passages(tmp_path, name):
    (long,) = toy_documents(1, 0, (20_000, 20_001))
    long = dataclasses.replace(long, entities=long.entities[::50])
    assert len(long.text) > 32_767
    assert round_trip([long], tmp_path, name) == [long]
    assert (tmp_path / name).stat().st_size < 1_000_000


def test_an_output_never_replaces_an_input_or_appears_half_written(tmp_path, medner):
    source, out = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    medner_jax.write([FULL], source)
    os.link(source, tmp_path / "link.jsonl")
    for same in (source, tmp_path / "link.jsonl", tmp_path / ".." / tmp_path.name / "in.jsonl"):
        assert "also an input" in medner("convert", source, same, "--overwrite", fails=True)
    assert "inside the input folder" in medner("convert", tmp_path, out, fails=True)
    medner("convert", source, out)
    assert "--overwrite" in medner("convert", source, out, fails=True)

    def failing():
        yield Document("头")
        raise MednerError("stop")

    with pytest.raises(MednerError, match="stop"):
        medner_jax.write(failing(), out, overwrite=True)
    assert medner_jax.read(out) == [FULL]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_missing_number_is_valid_json(tmp_path):
    assert round_trip([Document("好", fields={"age": float("nan")})], tmp_path, "a.jsonl")[0].fields == {"age": None}


def test_converted_raw_texts_do_not_pass_for_annotated_ones(tmp_path, medner):
    (tmp_path / "raw.txt").write_text("头痛三天\n", encoding="utf-8")
    assert json.loads(medner("convert", tmp_path / "raw.txt", "-").out) == {"text": "头痛三天"}
    assert json.loads(medner("convert", tmp_path / "raw.txt", "-", "--format", "label-studio").out) == [
        {"data": {"text": "头痛三天"}}
    ]
