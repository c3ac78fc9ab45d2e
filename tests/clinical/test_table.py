"""From a spreadsheet of consultations to one record for each."""

import csv

import openpyxl
import pytest

import medner_jax
from medner_jax import Document, MednerError
from medner_jax.clinical.patient_records import STATES
from medner_jax.inference import jobs

from support import bare, json_lines, marked


def states(record):
    return {entry["concept"]: state for state in (*STATES, "others") for entry in record[state]}


def rows(sheet):
    header, *body = sheet.values
    return [dict(zip(header, row, strict=True)) for row in body]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[发烧|+]，[發熱|+]，[咳嗽|-]，[肺炎|?]", {"发热": "present", "咳嗽": "denied", "肺炎": "uncertain"}),
        ("[发烧|?][发烧|-]，[咳嗽|?][咳嗽|+]", {"发热": "denied", "咳嗽": "present"}),
        ("[发烧|-][发烧|+]", {"发热": "conflicting"}),
        (
            "[肺炎|+ past]，[哮喘|+ past][哮喘|-]，[头痛|- past][头痛|+]",
            {"肺炎": "past", "哮喘": "past", "头痛": "present"},
        ),
        ("[糖尿病|- past]，[肺炎|- past][肺炎|?]", {"糖尿病": "denied", "肺炎": "uncertain"}),
        ("[高血压|+ other]，[头晕|? general]", {"高血压": "others"}),
        ("[CT影|+]，[ｃｔ影|+]", {"ct影": "present"}),
    ],
)
def test_how_mentions_count(line, expected):
    assert states(*medner_jax.table([marked(line)])) == expected


def test_a_record_has_durations_drugs_tests_and_evidence():
    text = "你好。[咳嗽|+]两天，[咳|+]了一周，吃[布洛芬|drug]，做了[血常规|test]。谢谢"
    (record,) = medner_jax.table([bare(marked(text, fields={"id": "007"}))])
    (cough,) = record["present"]
    assert (cough["concept"], cough["duration"], cough["duration_days"]) == ("咳嗽", "一周", 7)
    assert [(each["mention"], each["start"], each["passage"][:3]) for each in cough["evidence"]] == [
        ("咳嗽", 3, "咳嗽两"),
        ("咳", 8, "咳嗽两"),
    ]
    assert [[entry["concept"] for entry in record[kind]] for kind in ("drugs", "tests")] == [["布洛芬"], ["血常规"]]
    assert record["fields"] == {"id": "007"}


def test_an_unknown_status_is_refused():
    document = marked("[发烧|+]")
    odd = medner_jax.Entity(0, 2, "symptom", "发烧", status="阴性")
    with pytest.raises(MednerError, match="not one of present"):
        medner_jax.table([document.with_entities([odd])])


@pytest.mark.parametrize("middle", ["found.jsonl", "found.xlsx", "found.csv"])
@pytest.mark.parametrize(
    "columns", [["--patient-column", "甲", "--doctor-column", "乙"], ["--text-column", "ask", "answer"]]
)
def test_patient_and_doctor_columns(predict, medner, tmp_path, middle, columns):
    names = [name for name in columns if not name.startswith("--")]
    lines = [
        f"编号,{','.join(names)}",
        "007,孩子头痛三天了，没有发烧,肺炎还是高血压要吃布洛芬",
        "=1+1,孩子发烧,",
        "009,,",
    ]
    (tmp_path / "in.csv").write_text("\r\n".join(lines), encoding="gb18030")
    predict(tmp_path / "in.csv", *columns, "--out", tmp_path / middle)
    medner("table", tmp_path / middle, "--out", tmp_path / "table.xlsx")
    book = openpyxl.load_workbook(tmp_path / "table.xlsx")
    assert [[row[name] for name in ("编号", "present", "头痛", "发热", "drugs")] for row in rows(book["patients"])] == [
        ["007", "头痛 (三天)", "present", "denied", "布洛芬"],
        ["=1+1", "发热", None, "present", None],
        ["009", None, None, None, None],
    ]
    assert "肺炎" not in rows(book["patients"])[0]
    assert book["patients"]["B3"].data_type == "s"
    denial = next(row for row in rows(book["evidence"]) if row["state"] == "denied")
    assert (denial["record"], denial["mention"], denial["cue"]) == (1, "发烧", "没有")
    again = json_lines(medner("assess", tmp_path / middle, "--replace").out)
    assert again == json_lines(medner("convert", tmp_path / middle, "-").out)


DIALOGUES = [("a", "张医生", "孩子发烧吗"), ("a", "家长", "没有"), ("b", "张医生", "孩子咳嗽吗"), ("b", "家长", "有的")]


@pytest.mark.parametrize("layout", ["together", "interleaved", "merged cells"])
def test_dialogue_and_speaker_columns(predict, medner, tmp_path, layout):
    turns = [DIALOGUES[index] for index in ((0, 2, 1, 3) if layout == "interleaved" else range(4))]
    turns = [("" if layout == "merged cells" and who == "家长" else name, who, text) for name, who, text in turns]
    (tmp_path / "in.csv").write_text("\n".join(map(",".join, [("问诊号", "角色", "内容"), *turns])), encoding="utf-8")
    predict(
        tmp_path / "in.csv", "--dialogue-column", "问诊号", "--speaker-column", "角色", "--out", tmp_path / "a.jsonl"
    )
    assert [d.text for d in medner_jax.read(tmp_path / "a.jsonl")] == [text for _, _, text in turns]
    medner("table", tmp_path / "a.jsonl", "--out", tmp_path / "t.csv")
    table, evidence = (
        list(csv.DictReader((tmp_path / name).read_text(encoding="utf-8-sig").splitlines()))
        for name in ("t.csv", "t.evidence.csv")
    )
    assert [(row["dialogue"], row["发热"], row["咳嗽"]) for row in table] == [("a", "denied", ""), ("b", "", "present")]
    assert [(row["cue"], row["speaker"]) for row in evidence] == [("没有", "张医生"), ("有", "张医生")]
    (tmp_path / "t.csv").unlink()
    assert "t.evidence.csv exists" in medner("table", tmp_path / "a.jsonl", "--out", tmp_path / "t.csv", fails=True)
    assert "no column 号" in predict(tmp_path / "in.csv", "--dialogue-column", "号", fails=True)


def test_a_stream_cannot_go_back_to_a_dialogue_and_a_dialogue_has_a_limit(recognizer):
    turns = [Document("孩子发烧", dialogue=name) for name in "aba"]
    assert len(list(recognizer.pipe(turns))) == 3
    with pytest.raises(MednerError, match="Text 3 belongs to a dialogue that had ended"):
        list(recognizer.pipe(iter(turns)))
    with pytest.raises(MednerError, match="A dialogue is longer than"):
        list(recognizer.pipe(Document("好" * 1000, dialogue=1) for _ in range(10**9)))


def test_a_resumed_job_reads_a_changed_dialogue_again(predict, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    source, out = tmp_path / "in.csv", tmp_path / "out.json"
    source.write_text("\n".join(map(",".join, [("dialogue", "speaker", "text"), *DIALOGUES])), encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_publish", interrupt)
        predict(source, "--out", out, fails=True)
    source.write_text(source.read_text(encoding="utf-8").replace("有的", "没有"), encoding="utf-8")
    assert "Going on after 2 rows" in predict(source, "--out", out).err
    assert [e.status for d in medner_jax.read(out) for e in d.entities] == ["absent", "absent"]


def test_files_that_share_dialogue_ids_are_different_patients(medner, tmp_path):
    for name, line in (("a", "[发烧|+]"), ("b", "不[发烧|-]")):
        medner_jax.write([marked(line, dialogue=1)], tmp_path / f"{name}.jsonl")
    assert list(map(states, json_lines(medner("table", tmp_path).out))) == [{"发热": "present"}, {"发热": "denied"}]


def test_a_sorted_sheet_keeps_its_dialogues_order(medner, tmp_path):
    turns = [
        bare(marked(line, dialogue=1, speaker=who))
        for who, line in zip("医患医患", ("[发烧|-]吗", "没有", "[咳嗽|+]吗", "有"), strict=True)
    ]
    medner_jax.write(turns, path := tmp_path / "in.csv")
    header, *body = path.read_text(encoding="utf-8").splitlines()
    path.write_text("\n".join([header, *reversed(body)]), encoding="utf-8")
    assert states(*json_lines(medner("table", path).out)) == {"发热": "denied", "咳嗽": "present"}


def test_a_columns_name_counts_only_where_it_is_plain(predict, medner, tmp_path):
    (tmp_path / "in.csv").write_text("就医原因,既往史,家族史\n孩子发烧,肺炎,高血压\n", encoding="utf-8")
    predict(tmp_path / "in.csv", "--text-column", "就医原因", "既往史", "家族史", "--out", tmp_path / "a.jsonl")
    found = states(*json_lines(medner("table", tmp_path / "a.jsonl").out))
    assert found == {"发热": "present", "肺炎": "past", "高血压": "others"}


def test_raw_text_is_sent_to_predict_first(medner, tmp_path):
    (tmp_path / "in.txt").write_text("孩子没有发烧\n", encoding="utf-8")
    for command in ("assess", "table"):
        assert "medner predict" in medner(command, tmp_path / "in.txt", fails=True)
