import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import medner_jax
from medner_jax import Entity, MednerError
from medner_jax.records import merge_by_priority
from medner_jax.terms.dictionaries import read_dictionary
from medner_jax.terms.lexicon import Lexicon, Term, lookup_key

from support import json_lines


def lexicon(*terms):
    return Lexicon({lookup_key(term.removeprefix("-")): Term(None if term[0] == "-" else "x") for term in terms})


def found(text, *terms):
    return [entity.text for entity in lexicon(*terms).merge_matches(text)]


def segmented(text, terms):
    """Forward maximum matching, as a textbook has it."""
    parts = []
    while text:
        parts.append(max((term for term in terms if text.startswith(term)), key=len, default=text[0]))
        text = text[len(parts[-1]) :]
    return parts


def textbook(text, terms):
    backward = [part[::-1] for part in reversed(segmented(text[::-1], [term[::-1] for term in terms]))]
    forward = segmented(text, terms)
    if not text:
        return []
    # The first place at which both passes cut ends a stretch.
    cuts = [{len("".join(parts[:n])): n for n in range(1, len(parts) + 1)} for parts in (backward, forward)]
    cut = min(cuts[0].keys() & cuts[1].keys())
    options = (backward[: cuts[0][cut]], forward[: cuts[1][cut]])
    best = min(options, key=lambda parts: (len(parts), sum(len(part) == 1 for part in parts)))
    return [part for part in best if part in terms] + textbook(text[cut:], terms)


@given(st.text("头痛风热", max_size=14), st.sets(st.text("头痛风热", min_size=1, max_size=4), min_size=1, max_size=8))
def test_matching_is_the_textbooks(text, terms):
    assert found(text, *terms) == textbook(text, terms)


@pytest.mark.parametrize(
    ("text", "terms", "expected"),
    [
        ("研究生命起源", ["研究", "研究生", "生命", "起源"], ["研究", "生命", "起源"]),
        ("头痛风", ["头痛", "痛风"], ["痛风"]),
        ("偏头痛风", ["偏头痛", "痛风"], ["偏头痛"]),
        ("😀頭痛，做了ＣＴ", ["头痛", "ct"], ["頭痛", "ＣＴ"]),
        ("头\u200b痛 vitamin  C", ["头痛", "Vitamin C"], ["头\u200b痛", "vitamin  C"]),
        ("头\n痛", ["头痛", "头 痛"], []),
        ("doctor 说查CT和b超", ["CT", "B超", "o"], ["CT", "b超"]),
        ("维生素B12，13天", ["维生素B1", "维生素", "3天"], ["维生素"]),
        ("很痛快，不痛", ["痛", "-痛快"], ["痛"]),
        ("\ud83d头痛", ["头痛"], ["头痛"]),
    ],
)
def test_terms_are_found_as_a_reader_would(text, terms, expected):
    assert found(text, *terms) == expected


def test_a_span_that_lost_does_not_block_a_later_rank():
    first, second, third = ([Entity(a, b, "x", "")] for a, b in ((0, 2), (1, 4), (3, 5)))
    assert merge_by_priority([], first, second, third) == first + third


CLEAN = {"头痛": Term("symptom"), "布洛芬": Term("drug"), "痛快": Term(None)}


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("d.tsv", "头痛\tsymptom\n布洛芬\tdrug\n痛快\t-\n", "utf-8"),
        ("d.txt", "术语\t类型\r\n头痛\tsymptom\t\r\n\r\n布洛芬\tdrug \r\n布洛芬\t\tdrug\r\n痛快\tO", "utf-16"),
        ("d.csv", '疾病名称,类别\r\n"头痛",symptom,\r\n布洛芬,drug\r\n痛快,-\r\n,,\r\n', "utf-8-sig"),
        ("d.txt", "# 我们科室自己整理的词典\n頭痛 symptom\n头痛\u3000symptom\n布洛芬，drug\n痛快  ——\n", "gb18030"),
    ],
)
def test_dictionaries_as_people_save_them(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert read_dictionary([tmp_path / name]).terms == CLEAN


def test_a_workbook_is_a_dictionary_and_a_later_file_stands(tmp_path):
    book = openpyxl.Workbook()
    for row in (["term", "type"], ["头痛", "disease"], ["布洛芬", "drug"]):
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    (tmp_path / "own.tsv").write_text("头痛\tsymptom\n痛快\t-\n", encoding="utf-8")
    assert read_dictionary([tmp_path / "d.xlsx", tmp_path / "own.tsv"]).terms == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("头痛\tsymptom\n頭痛\tdisease\n", "line 2: This term has another type or concept at line 1"),
        ("头痛\t3012\n", "a number where its type should be"),
        ("头痛\n", "has no type"),
        ("头痛\t\tR51\n", "has no type"),
        ("头痛\tsymptom\n维生素 C\n", "line 2: This entry has no type"),
        ("头痛 头晕 symptom\n", "no tab"),
        ("头痛\tsymptom\n\tsymptom\n", "An entry is a term"),
        ("\u200b\tsymptom\n", "visible characters"),
        ("# 头痛\n", "holds no terms"),
    ],
)
def test_an_unclear_dictionary_is_refused_without_quoting_it(tmp_path, content, cause):
    (tmp_path / "d.tsv").write_text(content, encoding="utf-8")
    with pytest.raises(MednerError, match=cause) as refusal:
        read_dictionary([tmp_path / "d.tsv"])
    assert "头痛" not in str(refusal.value)


@pytest.mark.parametrize("content", ["头痛\t 3012\nvitamin c\n", "头痛 100 n\nvitamin c 3\n"])
def test_a_word_list_is_given_one_type(tmp_path, content):
    (tmp_path / "d.txt").write_text(content, encoding="utf-8")
    assert read_dictionary([tmp_path / "d.txt"], "term").terms == dict.fromkeys(["头痛", "vitamin c"], Term("term"))


def test_prediction_forces_forbids_and_names_concepts(medner, run, recognizer, tmp_path):
    text = "我头痛，吃了布洛芬，还是咳嗽三天了"
    before = {entity.text: entity for entity in recognizer(text).entities}
    assert {"头痛", "布洛芬", "咳嗽"} <= before.keys()
    (terms := tmp_path / "d.tsv").write_text("咳嗽三\t症状\tR05\n布洛芬\tdrug\tM01AE01\n我头痛\t-\n", encoding="utf-8")
    out = medner("predict", run, "--text", text, "--dictionary", terms, "--precision", "float32").out
    after = {entity["text"]: entity for entity in json_lines(out)[0]["entities"]}
    assert after.keys() == {"咳嗽三", "布洛芬"}
    assert [after["咳嗽三"][key] for key in ("label", "concept", "status")] == ["症状", "R05", "present"]
    assert (after["布洛芬"]["concept"], after["布洛芬"]["score"]) == ("M01AE01", pytest.approx(before["布洛芬"].score))
    assert medner_jax.load(run, precision="float32", dictionary=terms).fingerprint != recognizer.fingerprint
