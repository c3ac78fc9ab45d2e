"""Awkward files with their right readings, also as users re-save them, and the real corpora."""

import itertools
import json
import re
from collections import Counter

import pytest

import medner_jax
from medner_jax import MednerError

from support import FIXTURES, SHARED, json_lines, needs_shared, plain, spans

CASES = FIXTURES / "cases"


def case(number):
    return next(path for path in sorted(CASES.glob(f"{number}_*")) if "expected" not in path.name)


def expected(number):
    records = json_lines(next(CASES.glob(f"{number}_*.expected.jsonl")).read_text(encoding="utf-8"))
    return [(r["text"], [(e["start"], e["end"], e["label"]) for e in r["entities"]]) for r in records]


READABLE = [path.name[:2] for path in sorted(CASES.glob("*.expected.jsonl"))]
REFUSED = {
    "07": "line 11: .*I-sym follows I-dis.*--stray-tags begin",
    "08": "line 10: The token has no tag",
    "11": "inclusive or exclusive.*--ends inclusive",
    "19": "line 2: .*emoji.*--offset-unit",
    "22": r"task 7\).*disagree.*--annotator",
    "23": r"task 1\).*data.text is a link",
    "26": r"line 1: T1 is discontinuous \(0 2;4 6\).*cover, split or skip",
    "28": "integers.*--tag-names",
}


@pytest.mark.parametrize("number", READABLE)
def test_each_case_is_read_right(number):
    assert plain(medner_jax.read(case(number))) == expected(number)


@pytest.mark.parametrize("number", [path.name[:2] for path in sorted(CASES.glob("*.expected-error.txt"))])
def test_each_ambiguous_case_names_its_cause_and_no_text(number):
    with pytest.raises(MednerError, match=REFUSED[number]) as refusal:
        medner_jax.read(case(number))
    assert str(refusal.value).replace(str(CASES), "").isascii()


@pytest.mark.parametrize(
    ("number", "options", "mentions"),
    [
        ("07", {"stray_tags": "begin"}, ["盗汗", "肺结", "核"]),
        ("08", {"skip_bad": True}, ["心慌"]),
        ("11", {"ends": "inclusive"}, ["贫血", "乏力", "硫酸亚铁"]),
        ("19", {"offset_unit": "utf-16"}, ["失眠", "头痛"]),
        ("19", {"offset_unit": "code-points"}, ["失眠", "痛怎"]),
        ("22", {"annotator": "2"}, ["右下腹", "痛"]),
        ("26", {"discontinuous": "cover"}, ["腹部持续胀痛", "发热"]),
        ("26", {"discontinuous": "split"}, ["腹部", "胀痛", "发热"]),
        ("26", {"discontinuous": "skip"}, ["发热"]),
        ("28", {"tag_names": ["O", "B-drug", "I-drug", "B-sym", "I-sym"]}, ["头孢", "皮疹", "咽痛"]),
    ],
)
def test_the_option_that_a_message_names_works(number, options, mentions):
    assert [e.text for d in medner_jax.read(case(number), **options) for e in d.entities] == mentions


@pytest.mark.parametrize(
    ("number", "statuses"),
    [
        ("16", ["absent", "absent", "present", None, None]),
        ("20", ["absent", None, None]),
        ("24", [None, "absent", None]),
    ],
)
def test_statuses_are_kept(number, statuses):
    assert [e.status for d in medner_jax.read(case(number)) for e in d.entities] == statuses


@pytest.mark.parametrize("number", sorted(set(READABLE) - {"24"}))
def test_encodings_line_endings_and_blank_lines_change_nothing(number, tmp_path):
    text = case(number).read_text(encoding="utf-8-sig")
    encodings = [("gb18030", ""), ("gb18030", "\ufeff"), ("utf-16", ""), ("utf-16-be", "\ufeff"), ("utf-8", "\ufeff")]
    for (encoding, mark), ending, padding in itertools.product(encodings, ["\n", "\r\n", "\r"], ["", "\n \n"]):
        (path := tmp_path / case(number).name).write_bytes(
            (mark + padding + text + padding).replace("\n", ending).encode(encoding)
        )
        assert plain(medner_jax.read(path)) == expected(number), (encoding, ending)


def read_records(tmp_path, *records, **options):
    (tmp_path / "data.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    return medner_jax.read(tmp_path / "data.json", **options)


def task(text, start, end, mention, **more):
    value = {"start": start, "end": end, "text": mention, "labels": ["sym"]}
    return {"id": 1, "data": {"note": text}, "completions": [{"result": [{"type": "labels", "value": value}]}], **more}


@pytest.mark.parametrize(
    "record",
    [
        {"text": "😢又头痛了", "entities": [{"start_idx": 2, "end_idx": 4, "type": "sym", "entity": "头痛"}]},
        {"text": "😢又头痛了", "entities": [{"start": 2, "end": 3, "label": "sym", "text": "头痛"}]},
        {"text": "😢又头痛", "entities": [{"start_idx": 2, "end_idx": 4, "type": "sym"}]},
        {"originalText": "😢又头痛了", "entities": [{"start_pos": 2, "end_pos": 4, "label_type": "sym", "overlap": 0}]},
        {"data": "我又头痛了", "entities": [[2, 4, "sym"]], "cats": []},
        {"text": "我又头痛了", "labels": ["O", "O", "B-sym", "L-sym", "O"]},
        {
            "id": 3,
            "text": "😢又头痛了",
            "label": [{"start": 2, "end": 4, "text": "头痛", "labels": ["sym"]}],
            "annotation_id": 5,
        },
        task("😢又头痛了", 3, 5, "头痛"),
        task("\r\n头痛了", 1, 3, "头痛"),
    ],
    ids=[
        "CMeEE exclusive",
        "native inclusive",
        "end of text",
        "CCKS2019",
        "doccano slots",
        "BILOU",
        "JSON-MIN",
        "UTF-16",
        "CRLF once",
    ],
)
def test_other_dialects_and_conventions(tmp_path, record):
    assert [spans(document) for document in read_records(tmp_path, record)] == [[(2, 4, "sym")]]


def test_crlf_without_a_mention_is_ambiguous(tmp_path):
    record = {"text": "好\r\n头痛了", "label": [[2, 4, "sym"]]}
    with pytest.raises(MednerError, match="--crlf"):
        read_records(tmp_path, record)
    assert read_records(tmp_path, record, crlf="one")[0].entities[0].text == "头痛"


def test_stale_offsets_are_counted_and_can_be_left_out(tmp_path, capsys):
    good, stale = (
        {"text": text, "entities": [{"start": 0, "end": 2, "label": "sym", "text": "头痛"}]}
        for text in ("头痛了", "我头痛了")
    )
    with pytest.raises(MednerError, match=r"line 2: .*stale.*2 records.*--skip-bad"):
        read_records(tmp_path, good, stale, good, stale)
    assert len(read_records(tmp_path, good, stale, good, stale, {"text": "没人标注"}, skip_bad=True)) == 2
    log = capsys.readouterr().err
    assert all(words in log for words in ("line 2", "line 4", "nobody has annotated, left out: 1"))


def test_ground_truth_settles_a_disagreement(tmp_path):
    record = task("头痛了", 0, 2, "头痛")
    record["completions"].append({"result": [], "ground_truth": True})
    assert plain(read_records(tmp_path, record)) == [("头痛了", [])]


def test_cmdd_turns(tmp_path):
    turns = [
        {
            "speaker": "医生",
            "sentence": "发烧咳嗽吗",
            "label": "BIBIO",
            "normalized": ["发热", "咳嗽"],
            "type": ["2", "1"],
        },
        {"speaker": "患者", "sentence": "只咳", "label": "OI", "normalized": ["咳嗽"], "type": ["3"]},
    ]
    documents = read_records(tmp_path, {"example-id": "7", "dialogue-content": turns})
    assert [(d.dialogue, d.speaker) for d in documents] == [("7", "医生"), ("7", "患者")]
    found = [(e.text, e.concept, e.status) for d in documents for e in d.entities]
    assert found == [("发烧", "发热", "absent"), ("咳嗽", "咳嗽", "present"), ("咳", "咳嗽", "uncertain")]


def test_weibos_position_digits(tmp_path):
    (tmp_path / "weibo.train").write_text("口0\tB-ORG.NAM\n腔1\tI-ORG.NAM\n10\tO\n21\tO\n", encoding="utf-8")
    assert plain(medner_jax.read(tmp_path / "weibo.train")) == [("口腔12", [(0, 2, "ORG.NAM")])]


def test_a_brat_folder(tmp_path, capsys):
    files = {
        "a.txt": "主诉\r\n胸\r\n闷三天",
        "a.ann": "T1\tSym 3 4;5 6\t胸 闷\nT2\tTime 6 8\t三天\n",
        "b.txt": "没人看过",
        "b.ann": "",
        "annotation.conf": "[entities]",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content.encode())
    (document,) = medner_jax.read(tmp_path)
    assert [entity.text for entity in document.entities] == ["胸\r\n闷", "三天"]
    assert "nobody has annotated, left out: 1" in capsys.readouterr().err


def mutations(value):
    """The value with each of its parts, in turn, replaced by something of another kind."""
    yield from (None, "", "x", -1, 1.5, True, [], {}, [[]], [1], {"a": 1})
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        for part in mutations(value[key]):
            copy = value.copy()
            copy[key] = part
            yield copy


@pytest.mark.parametrize("number", ["09", "13", "15", "16", "17", "18", "20", "27"])
def test_a_value_of_the_wrong_kind_never_crashes_a_reader(number, tmp_path):
    first, _ = json.JSONDecoder().raw_decode(case(number).read_text(encoding="utf-8"))
    outcomes = Counter()
    for record in mutations(first[0] if isinstance(first, list) else first):
        try:
            medner_jax.write(read_records(tmp_path, record), tmp_path / "out.jsonl", overwrite=True)
            outcomes["read"] += 1
        except MednerError:
            outcomes["refused"] += 1
    assert len(outcomes) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a", "x": ' + "[" * 70 + "]" * 70 + "}", "deeper than the limit of 64"),
        ('{"text": "a", "x": ' + "[" * 100_000, "deeper than the limit of 64"),
        ('{"text": "' + "a" * 2_000_001 + '"}', "limit of 2,000,000 characters"),
        ('{"text": "a"}\n{"text": "' + "a" * 2**25, "line 2: The line is longer than the limit"),
        ('{"text": "a"}\n{"text": "a}\n', "line 2: This is not valid JSON"),
    ],
    ids=["deep", "very deep", "long text", "long record", "broken"],
)
def test_limits(tmp_path, content, message):
    (tmp_path / "data.jsonl").write_text(content)
    with pytest.raises(MednerError, match=message):
        medner_jax.read(tmp_path / "data.jsonl")


def test_an_encoding_that_changes_late_is_refused_not_garbled(tmp_path):
    line = '{"text": "头痛三天了怎么办", "entities": []}\n'
    (tmp_path / "data.jsonl").write_bytes(line.encode() * 30_000 + line.encode("gbk"))
    with pytest.raises(MednerError, match=r"not valid utf-8.*--encoding"):
        medner_jax.read(tmp_path / "data.jsonl")


STRAY = {"stray_tags": "begin"}


@needs_shared
@pytest.mark.parametrize(
    ("path", "options", "counts"),
    [
        ("cmedqaner/train.txt", {}, (1673, 175830, 12490)),
        ("cmedqaner/dev.txt", {}, (175, 15025, 1024)),
        ("cmedqaner/test.txt", {}, (215, 18563, 1340)),
        ("cmeee/CMeEE_dev.json", {}, (5000, 270417, 20300)),
        ("cmeee/CMeEE-V2_dev.json", {}, (5000, 270417, 26081)),
        ("cmdd/train", STRAY, (52952, 735120, 20068)),
        ("cmdd/dev", {}, (16935, 193884, 5679)),
        ("cmdd/test", STRAY, (17118, 196365, 5563)),
        ("resume-ner/train.char.bmes", STRAY, (3821, 124099, 13440)),
        ("resume-ner/dev.char.bmes", {}, (463, 13890, 1497)),
        ("resume-ner/test.char.bmes", {}, (477, 15100, 1630)),
        ("weibo-ner/weiboNER_2nd_conll.train", STRAY, (1350, 73778, 1895)),
        ("weibo-ner/weiboNER_2nd_conll.dev", {}, (270, 14509, 389)),
        ("weibo-ner/weiboNER_2nd_conll.test", STRAY, (270, 14842, 418)),
        ("ruijin-brat-sample", {}, (10, 69750, 3386)),
    ],
)
def test_real_corpora_have_their_published_counts(path, options, counts):
    documents = medner_jax.read(SHARED / "data" / path, **options)
    assert (len(documents), sum(len(d.text) for d in documents), sum(len(d.entities) for d in documents)) == counts


@needs_shared
def test_chineseblues_shifted_mentions_are_refused_and_the_rest_agree_with_its_tags():
    path = SHARED / "data/cmedqaner/nested-json/train.json"
    with pytest.raises(MednerError, match=r"line \d+: .*--skip-bad") as refusal:
        medner_jax.read(path)
    documents = medner_jax.read(path, skip_bad=True)
    assert len(documents) + int(re.search(r"(\d+) record", str(refusal.value))[1]) == 1673
    flat = dict(plain(medner_jax.read(SHARED / "data/cmedqaner/train.txt")))
    assert sum(set(flat[d.text]) <= set(spans(d)) for d in documents) >= 1580


@pytest.mark.parametrize("key", ["entity", "mention", "word"])
def test_a_mention_under_any_usual_key_settles_the_offsets(tmp_path, key):
    record = {"text": "头痛三天", "entities": [{"start": 0, "end": 1, "label": "sym", key: "头痛"}]}
    assert spans(read_records(tmp_path, record)[0]) == [(0, 2, "sym")]


def test_nothing_passes_for_a_text_without_entities(tmp_path):
    assert read_records(tmp_path, {"id": 2, "text": "咳嗽", "annotation_id": "", "annotator": ""}) == []
    with pytest.raises(MednerError, match="`label` holds spans"):
        read_records(tmp_path, {"text": "头痛", "entities": [], "label": [[0, 2, "sym"]]})


@pytest.mark.parametrize("places", ["0 2", "1 3"])
def test_brat_with_a_byte_order_mark_counted_or_not(tmp_path, places):
    (tmp_path / "a.txt").write_text("头痛三天", encoding="utf-8-sig")
    (tmp_path / "a.ann").write_text(f"T1\tsym {places}\t头痛\n", encoding="utf-8")
    assert plain(medner_jax.read(tmp_path / "a.txt")) == [("头痛三天", [(0, 2, "sym")])]


def test_a_table_of_entities_with_its_own_headings(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Text,Start,End,Label,Entity\n头痛发烧,0,1,sym,头痛\n头痛发烧,2,3,sym,发烧\n", encoding="utf-8"
    )
    assert plain(medner_jax.read(tmp_path / "a.csv")) == [("头痛发烧", [(0, 2, "sym"), (2, 4, "sym")])]
