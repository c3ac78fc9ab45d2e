"""From bytes to text: the right words, or a refusal that names the line."""

import pytest

from medner_jax import MednerError, ReadConfig
from medner_jax.formats import read_texts

from support import FIXTURES, SHARED, needs_shared

MISTAKES = FIXTURES / "mistakes"
SHORT = ["疼", "胃", "头痛", "胃痛", "健康评估", "头痛三天", "胃疼吃什么药", "好的，谢谢医生！！！？？", "β受体阻滞剂"]
NOT_CHINESE = ["CT", "38.5℃", "[CLS]", '{"a"']


def lines_of(path):
    return [document.text for document in read_texts(path, ReadConfig())]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_short_and_odd_texts_are_decoded(tmp_path, encoding):
    for text in SHORT + NOT_CHINESE + ([] if encoding == "gbk" else ["T 37°C, 5 μg", "36.5°C", "😭"]):
        (tmp_path / "data.txt").write_bytes(text.encode(encoding))
        assert lines_of(tmp_path / "data.txt") == [text]


def test_words_that_are_valid_in_both_encodings():
    assert (lines_of(MISTAKES / "short-utf8.txt"), lines_of(MISTAKES / "short-gbk.txt")) == (["健康评估"], ["头痛"])


@needs_shared
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_real_words_that_are_valid_in_both_encodings(tmp_path, encoding):
    listed = next((SHARED / "data/dict-thuocl").glob("*.txt")).read_text(encoding="utf-8-sig").split()[::2]
    other = "gb18030" if encoding == "utf-8" else "utf-8"
    words = [word for word in listed if "\ufffd" not in word.encode(encoding).decode(other, "replace")][:500]
    misread = []
    for word in words:
        (tmp_path / "word.txt").write_bytes(word.encode(encoding))
        misread += [word] * (lines_of(tmp_path / "word.txt") != [word])
    assert len(words) > 100 and not misread


@pytest.mark.parametrize(("name", "line"), [("cut-utf8.txt", 2), ("mixed-encodings.txt", 3)])
def test_a_cut_or_mixed_file_is_refused_at_its_line(name, line):
    with pytest.raises(MednerError, match=f"line {line}: This is not valid utf-8"):
        lines_of(MISTAKES / name)


def test_utf8_lines_in_a_gbk_file_are_not_garbled(tmp_path):
    gbk, utf8 = "母亲有糖尿病\n".encode("gbk"), "头痛\n咳嗽\n".encode()
    for content, line in [(gbk * 50 + utf8, 51), (utf8 * 50 + gbk, 101), (utf8 + "发烧".encode()[:-2], 3)]:
        (tmp_path / "data.txt").write_bytes(content)
        with pytest.raises(MednerError, match=f"line {line}: .*mix encodings"):
            lines_of(tmp_path / "data.txt")


def test_big5_is_refused_rather_than_read_as_gb18030(tmp_path):
    (tmp_path / "data.txt").write_bytes("頭痛三天，沒有發燒\n孩子咳嗽一週了，晚上比較嚴重\n".encode("big5"))
    with pytest.raises(MednerError, match="--encoding"):
        lines_of(tmp_path / "data.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
@pytest.mark.parametrize("good_lines", [3, 4_321, 70_000])
def test_one_bad_byte_has_its_line_number(tmp_path, encoding, good_lines):
    line = "孩子咳嗽三天没有发烧\n".encode(encoding)
    (tmp_path / "data.txt").write_bytes(line * good_lines + b"a\xff\n" + line * 2_000)
    with pytest.raises(MednerError, match=f"line {good_lines + 1}: This is not valid {encoding}"):
        lines_of(tmp_path / "data.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
@pytest.mark.parametrize("lead", ["", "a"])
def test_a_first_line_may_be_longer_than_the_sample(tmp_path, encoding, lead):
    (tmp_path / "data.txt").write_bytes((text := lead + "孩子咳嗽三天" * 100_000).encode(encoding))
    assert lines_of(tmp_path / "data.txt") == [text]
