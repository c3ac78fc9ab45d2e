"""Raw texts in spreadsheets, as people save them."""

import datetime
import json

import openpyxl
import pyarrow.parquet
import pytest

from medner_jax import MednerError, ReadConfig
from medner_jax.formats import read_texts
from medner_jax.formats.writers.native import native_record

ROWS = [["id", "问题", "科室"], ["007", "头痛,恶心;三天", "NA"], ["008", '他说"疼"\n很久', ""]]
EXPECTED = [(text, {"id": number, "科室": department}) for number, text, department in ROWS[1:]]


def texts(path, **options):
    return [(document.text, document.fields) for document in read_texts(path, ReadConfig(**options))]


def as_csv(delimiter=",", ending="\n"):
    return "".join(delimiter.join('"{}"'.format(cell.replace('"', '""')) for cell in row) + ending for row in ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        as_csv(),
        as_csv(";", "\r\n"),
        as_csv("\t"),
        "三月咨询记录,,\n\n" + as_csv(),
        "sep=;\n" + as_csv(";"),
        "问题\n" + as_csv(),
        as_csv().replace("问题", " 问题 "),
        as_csv(", "),
    ],
    ids=["clean", "semicolons", "tabs", "title", "sep line", "title like a column", "spaced name", "spaced cells"],
)
def test_csv_as_people_save_it(tmp_path, content, encoding):
    (tmp_path / "data.csv").write_bytes(content.encode(encoding))
    assert texts(tmp_path / "data.csv", text_columns=["问题"]) == EXPECTED


def test_blank_and_short_rows_keep_their_place(tmp_path):
    (tmp_path / "data.csv").write_text("id,Text,\n1,NA,\n\n,,\n2\n")
    assert texts(tmp_path / "data.csv") == [("NA", {"id": "1"}), ("", {"id": ""}), ("", {"id": ""}), ("", {"id": "2"})]


def test_no_column_is_lost_to_a_clash_of_names(tmp_path):
    (tmp_path / "data.csv").write_text("ask,text,entities,a,a,\nq,t,e,1,2,3\n")
    ((text, fields),) = texts(tmp_path / "data.csv", text_columns=["ask"])
    assert (text, fields) == ("q", {"input_text": "t", "input_entities": "e", "a": "1", "a_5": "2", "column_6": "3"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,ask\n1,a\n", r"found: id, ask\).*--text-column"),
        ("张三,13800138000,艾滋病\n", r"\(found: 3 other columns\).*no header"),
        ("ZhangSan,male,HIV\n", r"\(found: 3 other columns\)"),
        ("问题,类型\n头痛,语音\n发烧,文本\n", "No column is called text"),
        ('id\ttext\n1\t"头痛\n2\t咳嗽\n3\t他说"\n', "line 2: Quote marks join"),
        ('id,text\n1,"a\n2,b\n', "line 2: .*quote marks"),
        ("id,text\n1,a\n2,b,c\n", "line 3: The row has 3 cells"),
    ],
)
def test_an_ambiguous_table_names_its_cause(tmp_path, content, message):
    (tmp_path / "data.csv").write_text(content, encoding="utf-8")
    with pytest.raises(MednerError, match=message):
        texts(tmp_path / "data.csv")


def test_excel_cells_stay_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["三月咨询"],
        [],
        ["id", "text", "day"],
        [7, "头痛_x000D_\n", datetime.date(2026, 3, 1)],
        [],
        ["008", 120, "=_="],
    ):
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.active["A900"].number_format = "0.00"
    book.create_sheet("notes").append(["not data"])
    book.save(tmp_path / "data.xlsx")
    blank = ("", {"id": "", "day": ""})
    assert texts(tmp_path / "data.xlsx") == [
        ("头痛\r\n", {"id": "007", "day": "2026-03-01"}),
        blank,
        ("120", {"id": "008", "day": "=_="}),
    ]


def test_every_sheet_is_read_unless_one_is_named(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("April")):
        sheet.append(["text"])
        sheet.append([f"in {sheet.title}"])
    book.save(tmp_path / "data.xlsx")
    found = [native_record(document) for document in read_texts(tmp_path / "data.xlsx", ReadConfig())]
    assert found == [{"text": "in Sheet", "sheet": "Sheet"}, {"text": "in April", "sheet": "April"}]
    assert texts(tmp_path / "data.xlsx", sheet="April") == [("in April", {})]


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(
        pyarrow.table({"id": ["007", "008"], "text": ["头痛", None]}), tmp_path / "data.parquet"
    )
    assert texts(tmp_path / "data.parquet") == [("头痛", {"id": "007"}), ("", {"id": "008"})]


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.xls", "data.csv", "data.txt"])
def test_a_file_that_is_not_what_it_says_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0\xff\xff\xd8\xd8\x00\xd8\xd8")
    with pytest.raises(MednerError, match=name):
        texts(tmp_path / name)


@pytest.mark.parametrize(
    "extra",
    [{"words": ["咳嗽"], "tags": ["儿科"]}, {"tokens": [], "tags": []}, {"data": {"source": "app"}}, {"label": "内科"}],
)
@pytest.mark.parametrize(("key", "options"), [("text", {}), ("content", {}), ("ask", {"text_columns": "ask"})])
def test_other_fields_never_pass_for_the_text(tmp_path, extra, key, options):
    (tmp_path / "data.jsonl").write_text(json.dumps({key: "孩子咳嗽", **extra}))
    assert texts(tmp_path / "data.jsonl", **options) == [("孩子咳嗽", extra)]


def test_spans_in_the_input_are_kept_apart_from_predictions(tmp_path):
    (tmp_path / "data.jsonl").write_text(json.dumps({"text": "咳嗽", "label": [[0, 2, "sym"]]}))
    assert texts(tmp_path / "data.jsonl") == [("咳嗽", {"input_label": [[0, 2, "sym"]]})]


def test_lines_that_end_in_a_letter_are_not_tags(tmp_path):
    (tmp_path / "notes").write_text("我缺维生素 B\n血型 O\n", encoding="utf-8")
    (tmp_path / "source.tsv").write_text("text\tsex\n头痛\tM\n", encoding="utf-8")
    assert [text for text, _ in texts(tmp_path)] == ["我缺维生素 B", "血型 O", "头痛"]
