import pytest

from medner_jax import MednerError, preset
from medner_jax.corpora import Split
from medner_jax.corpora.words import read_words

from support import marked

RARE = [f"{number}号片" for number in range(60)]
TRAIN = Split("train", [marked(f"[头痛|symptom]，CT后吃[{term}|drug]") for term in RARE])


def words_of(tmp_path, content, name="words.txt"):
    (tmp_path / name).write_bytes(content)
    return read_words([str(tmp_path / name)], TRAIN)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("头痛\nCT\n".encode(), "words.txt"),
        ("頭痛\t83\r\n\r\nｃｔ\t2\r\n头痛\t1".encode("utf-8-sig"), "words.txt"),
        ("头痛 83 n\nCT 2 nz\n".encode("utf-16"), "jieba.txt"),
        ("# 词表\n头痛\tsymptom\nCT\ttest\n头痛\tdisease\n".encode("gb18030"), "terms.tsv"),
        ("term,type\n头痛,symptom\nCT,test\n".encode(), "terms.csv"),
        ("序号,编码,名称\n1,R51,头痛\n2,B20,CT\n".encode("gb18030"), "codes.csv"),
        ("头痛 symptom\nCT，test\n".encode(), "terms.txt"),
        ("头痛 nz\nCT\n头痛\nct 0.5\nCT\n".encode(), "jieba.txt"),
    ],
)
def test_a_list_is_the_same_however_it_was_saved(tmp_path, content, name):
    assert words_of(tmp_path, content, name) == ("ct", "头痛")


@pytest.mark.parametrize("content", ["", "头痛、发热、咳嗽", "头痛," * 30])
def test_a_list_that_would_do_nothing_is_refused(tmp_path, content):
    with pytest.raises(MednerError, match="one word on each line"):
        words_of(tmp_path, content.encode())


def test_a_list_made_from_the_training_labels_is_refused(tmp_path):
    assert len(words_of(tmp_path, "\n".join(RARE[:40]).encode())) == 40
    with pytest.raises(MednerError, match="holds 90% of the mentions"):
        words_of(tmp_path, "\n".join(RARE[:54]).encode())


def test_so_is_one_in_several_files(tmp_path):
    for name, share in (("a.txt", RARE[:30]), ("b.txt", RARE[30:])):
        (tmp_path / name).write_text("\n".join(share), encoding="utf-8")
    with pytest.raises(MednerError, match="holds 100% of the mentions"):
        read_words([str(tmp_path / "a.txt"), str(tmp_path / "b.txt")], TRAIN)


def test_words_need_term_features():
    with pytest.raises(MednerError, match="--words needs term features"):
        preset("ours").override({"words": "words.txt"})
