"""Files that could give a wrong result without a word: each must be read rightly, or refused with its cause."""

import json

import openpyxl
import pytest
import xlsxwriter

import medner_jax
from medner_jax import Document, Entity, MednerError, ReadConfig, StatusConfig
from medner_jax.corpora import load_splits
from medner_jax.formats import read_texts
from medner_jax.terms.dictionaries import read_dictionary
from medner_jax.terms.lexicon import Lexicon, Term

from support import FIXTURES, awaiting_review, bare, json_lines, marked

MISTAKES = FIXTURES / "mistakes"


def texts(path, **options):
    return list(read_texts(path, ReadConfig(**options)))


def table_of(medner, name, tmp_path):
    terms = "".join(f"{word}\tsymptom\n" for word in ("发烧", "咳嗽", "肺炎", "高烧", "胸痛"))
    (tmp_path / "terms.tsv").write_text(terms, encoding="utf-8")
    medner("annotate", MISTAKES / name, "--dictionary", tmp_path / "terms.tsv", "--out", tmp_path / "found.jsonl")
    records = json_lines(medner("table", tmp_path / "found.jsonl").out)
    return [
        {state: [each["concept"] for each in record[state]] for state in ("present", "denied")} for record in records
    ]


@pytest.mark.parametrize("name", ["blank-dialogue.csv", "merged-dialogue.xlsx", "file-column.csv"])
def test_a_dialogue_that_is_numbered_once_stays_whole(medner, name, tmp_path):
    records = table_of(medner, name, tmp_path)
    assert len(records) == len({document.dialogue for document in texts(MISTAKES / name)})
    assert None not in {document.dialogue for document in texts(MISTAKES / name)}
    assert records[0]["denied"] == ["发热"]


def test_a_merged_speaker_covers_its_rows(medner, tmp_path):
    assert [record["present"] for record in table_of(medner, "merged-speaker.xlsx", tmp_path)] == [["咳嗽"]]


def test_a_merged_text_is_read_once_and_a_failed_formula_is_no_text(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "text", "note"], [7, "头痛", "#N/A"], [None, None, "b"], [8, "#N/A", "c"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(MednerError, match=r"row 4: .* formula error #N/A"):
        texts(tmp_path / "a.xlsx")
    assert [(d.text, d.fields["id"]) for d in texts(tmp_path / "a.xlsx", skip_bad=True)] == [("头痛", 7), ("", 7)]


@pytest.mark.parametrize("missing", [float("nan"), "", " "])
def test_texts_with_a_missing_dialogue_are_strangers(missing):
    asked = Document("发烧吗？", (Entity(0, 2, "symptom", "发烧"),), dialogue=missing, speaker="医生")
    found = medner_jax.assess([asked, Document("没有", dialogue=missing, speaker="患者")])
    assert (found[0].entities[0].status, len(medner_jax.table(found))) == ("uncertain", 2)


def test_a_column_called_data_is_the_text_only_in_doccanos_records(tmp_path):
    with pytest.raises(MednerError, match="--text-column"):
        texts(MISTAKES / "data-column.csv")
    (tmp_path / "a.jsonl").write_text('{"id": 1, "data": "头痛", "label": [[0, 2, "symptom"]]}\n', encoding="utf-8")
    assert [e.text for d in medner_jax.read(tmp_path / "a.jsonl") for e in d.entities] == ["头痛"]
    assert [document.text for document in texts(tmp_path / "a.jsonl")] == ["头痛"]


def test_rich_text_is_refused():
    with pytest.raises(MednerError, match="plain text"):
        texts(MISTAKES / "note.rtf")


def test_remarks_and_counts_are_no_concepts(tmp_path):
    assert set(read_dictionary([MISTAKES / "dictionary-remarks.tsv"]).terms.values()) == {Term("symptom")}
    path = tmp_path / "d.tsv"
    path.write_text(
        "term\ttype\t词频\tSNOMED code\t备注\n头痛\tsymptom\t12\t25064002\t常见\n发烧\tsymptom\t\t\t常见\n",
        encoding="utf-8",
    )
    assert read_dictionary([path]).terms == {"头痛": Term("symptom", "25064002"), "发烧": Term("symptom")}
    for unclear in ("头痛\tsymptom\t12\n", "term\ttype\t科室\n头痛\tsymptom\t内科\n"):
        path.write_text(unclear, encoding="utf-8")
        with pytest.raises(MednerError, match="term, type, concept"):
            read_dictionary([path])


@pytest.mark.parametrize("longer", ["门静脉高血压", "高血压性心脏病"])
def test_a_term_inside_a_longer_entity_neither_replaces_nor_codes_it(longer):
    lexicon, text = Lexicon({"高血压": Term("disease", "I10")}), f"{longer}和高血压"
    found = [Entity(0, len(longer), "disease", longer, 0.9)]
    flat, nested = (
        {(e.text, e.concept, e.start < 6) for e in lexicon.merge_matches(text, found, nested=n)} for n in (0, 1)
    )
    assert flat == {(longer, None, True), ("高血压", "I10", False)}
    assert nested == flat | {("高血压", "I10", True)}


@pytest.mark.parametrize(("name", "format_name"), [("a.conll", None), ("a.jsonl", "doccano")])
def test_a_models_labels_stay_a_models_in_formats_without_scores(medner, tmp_path, name, format_name):
    predicted = [Document("头痛", (Entity(0, 2, "symptom", "头痛", 0.9),)), Document("你好")]
    medner_jax.write(predicted, tmp_path / name, format=format_name)
    assert awaiting_review(medner_jax.read(tmp_path / name)) == [True, True]
    medner("convert", tmp_path / name, tmp_path / "gold.conll", "--mark-reviewed")
    assert awaiting_review(medner_jax.read(tmp_path / "gold.conll")) == [False, False]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("trainset", "testset"),
        ("TrainData", "TestData"),
        ("NERtrain", "NERTest"),
        ("训练数据", "医疗测试集"),
        ("1-训练", "2-测试"),
    ],
)
def test_splits_are_known_by_their_usual_names(tmp_path, train, test):
    for name in (train, test, "latest", "device", "constraints", "康复训练"):
        medner_jax.write(Document(name), tmp_path / f"{name}.jsonl")
    splits = load_splits(tmp_path, ReadConfig())
    assert {name: [d.text for d in split.documents] for name, split in splits.items()} == {
        "train": [train],
        "test": [test],
    }


def test_label_studios_short_export_keeps_statuses_or_is_refused(tmp_path):
    """Its converter writes a choice as a bare word, and one word alone without a list."""
    regions = [{"start": at, "end": at + 2, "text": "头痛发烧"[at : at + 2], "labels": ["symptom"]} for at in (0, 2)]

    def read(label, status):
        flat = {"id": 1, "annotation_id": 1, "annotator": 1, "text": "头痛发烧", "label": label, "status": status}
        (tmp_path / "a.json").write_text(json.dumps([flat]))
        return [entity.status for entity in medner_jax.read(tmp_path / "a.json")[0].entities]

    assert (read(regions, ["present", "absent"]), read(regions[:1], "absent")) == (["present", "absent"], ["absent"])
    with pytest.raises(MednerError, match="Export the project as JSON"):
        read(regions, "absent")


@pytest.mark.parametrize("inline", [False, True])
def test_what_looks_like_an_escape_in_a_workbook_is_read_as_it_was_typed(tmp_path, inline):
    typed = ["a_x0041_b", "x005F_", "头\r痛"]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"constant_memory": inline}) as book:
        book.add_worksheet().write_column(0, 0, ["text", *typed])
    assert [document.text for document in texts(tmp_path / "a.xlsx")] == typed


@pytest.mark.parametrize(
    ("rows", "options", "kept"),
    [
        ("L.LL", {}, "L.LL"),
        ("LLL.", {}, "LLL"),
        ("LLL...LL", {}, "LLLLL"),
        (".L..L", {}, "LL"),
        ("L...", {"empty_rows": "no-entities"}, "L..."),
        ("L.LL", {"empty_rows": "unlabelled"}, "LLL"),
    ],
)
@pytest.mark.parametrize(
    ("key", "span"), [("label", [0, 2, "sym"]), ("entities", {"start_offset": 0, "end_offset": 2, "label": "sym"})]
)
def test_doccano_rows_that_nobody_reached_are_not_gold(tmp_path, key, span, rows, options, kept):
    lines = [json.dumps({"text": "头痛", key: [span] * (row == "L")}) + "\n" for row in rows]
    (tmp_path / "a.jsonl").write_text("".join(lines))
    assert "".join("L" if d.entities else "." for d in medner_jax.read(tmp_path / "a.jsonl", **options)) == kept


def test_one_scored_entity_does_not_take_the_empty_texts_with_it(tmp_path):
    gold, scored = (Document("头痛", (Entity(0, 2, "symptom", "头痛", score),)) for score in (None, 0.9))
    medner_jax.write([gold, Document("你好"), scored, Document("谢谢")], tmp_path / "a.jsonl")
    assert awaiting_review(medner_jax.read(tmp_path / "a.jsonl")) == [False, False, True, False]


def test_predictions_are_not_gold_when_they_join_gold_or_lose_their_scores(predict, tmp_path):
    rows = json_lines(predict("--text", "孩子头痛", "--text", "").out)
    assert rows[0]["entities"][0].pop("score") and not rows[1]["entities"]
    gold = {"text": "发烧", "entities": [{"start": 0, "end": 2, "label": "symptom"}]}
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, [gold, *rows])))
    assert awaiting_review(medner_jax.read(tmp_path / "a.jsonl")) == [False, True, True]


@pytest.mark.parametrize(
    ("line", "concept"),
    [
        ("左下肢[无力|+]", "左下肢无力"),
        ("浑身[无力|+]", "乏力"),
        ("感觉[无力|+]", "乏力"),
        ("有妊娠期[糖尿病|+]", "妊娠期糖尿病"),
        ("门静脉[高血壓|+]", "门静脉高血压"),
        ("手心[发烧|+]", "手心发烧"),
    ],
)
def test_part_of_a_longer_term_does_not_take_the_parts_concept(tmp_path, line, concept):
    (tmp_path / "own.txt").write_text("乏力 无力\n", encoding="utf-8")
    for status in (None, StatusConfig(synonyms=str(tmp_path / "own.txt"))):
        (record,) = medner_jax.table(medner_jax.assess([bare(marked(line))], status), status)
        assert [entry["concept"] for entry in record["present"]] == [concept]


@pytest.mark.parametrize(
    ("outer", "concepts"), [("类固醇性糖尿病", {"类固醇性糖尿病"}), ("肥胖伴糖尿病", {"肥胖伴糖尿病", "糖尿病"})]
)
def test_the_end_of_a_nested_entity_counts_as_the_whole(outer, concepts):
    entities = (Entity(0, len(outer), "disease", outer), Entity(len(outer) - 3, len(outer), "disease", "糖尿病"))
    assert {entry["concept"] for entry in medner_jax.table([Document(outer, entities)])[0]["present"]} == concepts


def test_predict_takes_the_texts_of_tagged_characters_in_a_txt_file(tmp_path):
    (tmp_path / "test.txt").write_text("头 B-sym\n痛 I-sym\n\n好 O\n", encoding="utf-8")
    assert [document.text for document in texts(tmp_path / "test.txt")] == ["头痛", "好"]


def test_placeholders_are_no_concepts_and_a_doubtful_heading_is_refused(tmp_path):
    path = tmp_path / "d.csv"
    for content in ("术语,类型,编码\n头痛,symptom,-\n咳嗽,symptom,#N/A\n", "# term,type,remark\n头痛,symptom,常见\n"):
        path.write_text(content, encoding="utf-8")
        assert set(read_dictionary([path]).terms.values()) == {Term("symptom")}
    for unclear in (
        "术语,类型,是否标准词\n头痛,symptom,是\n",
        "term,type,source_code\n头痛,symptom,R51\n",
        "头痛,symptom,0.8\n",
    ):
        path.write_text(unclear, encoding="utf-8")
        with pytest.raises(MednerError, match="term, type, concept"):
            read_dictionary([path])


def test_a_word_lists_frequencies_and_tags_are_not_part_of_its_terms(tmp_path):
    (tmp_path / "d.txt").write_text("头痛 n\n咳嗽,100\n发烧 12 v\nvitamin c\n", encoding="utf-8")
    assert set(read_dictionary([tmp_path / "d.txt"], "symptom").terms) == {"头痛", "咳嗽", "发烧", "vitamin c"}


def test_a_doccano_project_that_nobody_has_begun_is_not_gold(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"id": 2, "text": "我咳嗽", "entities": [], "relations": []}\n', encoding="utf-8"
    )
    assert medner_jax.read(tmp_path / "a.jsonl") == []
