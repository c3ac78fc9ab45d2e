import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medner_jax.encoding.packing import lay_out
from medner_jax.encoding.pinyin import pinyin_ids, readings
from medner_jax.encoding.tags import tag_names, tags_of
from medner_jax.encoding.tokens import tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.records import Entity, Span, keep_longest
from medner_jax.text import fold

VOCABULARY = Vocabulary(
    ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "", "\u2028", *"头頭痛发發烧ct12，,骨齿血㎏2%"]
)
ANY_TEXT = st.text(st.characters() | st.sampled_from("头重 \r\n\u200b\ud83d"), max_size=30)


def looked_up(text):
    return [VOCABULARY.tokens[index] for index in VOCABULARY.encode(text)[0]]


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        ("頭痛發燒", "头痛发烧"),
        ("ＣＴ１２Ct", "ct12ct"),
        ("⾻⻣⻮⾎", "骨骨齿血"),
        ("头\u200b痛\ufeff\ufe0f\x00", "头痛"),
        ("，,％²", "，,%2"),
    ],
)
def test_messy_characters_are_looked_up_as_clean_ones(messy, clean):
    assert looked_up(messy) == list(clean)


def test_a_run_of_whitespace_is_one_token_and_none_at_the_ends():
    assert looked_up(" 头\r\n\u200b 痛\u3000") == ["头", "[unused1]", "痛"]
    assert looked_up(" \t") == looked_up("") == []
    assert looked_up("[SEP]") == ["[UNK]"] * 5


@given(ANY_TEXT)
def test_any_text_keeps_its_offsets(text):
    tokens = tokenize(text, VOCABULARY, with_pinyin=True)
    assert len(fold(text)) == len(text)
    assert tokens.characters == "".join(text[offset] for offset in tokens.offsets)
    assert len(tokens.ids) == len(tokens.pinyin) == len(tokens.characters)
    assert [c for c in tokens.characters if c.isalnum()] == [c for c in text if c.isalnum() and c not in "\u3164\uffa0"]


def test_entities_round_trip_through_tokens():
    text = "\u200b  头\u200b痛  发烧 "
    tokens = tokenize(text, VOCABULARY, with_pinyin=False)
    gold = [Entity(3, 6, "a", text[3:6]), Entity(6, 11, "a", text[6:11]), Entity(0, 2, "a", text[:2])]
    assert [entity.text for entity in tokens.entities(tokens.spans(gold, {"a": 0}), ["a"])] == ["头\u200b痛", "发烧"]


def test_a_vocabulary_keeps_its_blank_and_separator_lines(tmp_path):
    VOCABULARY.write(tmp_path / "vocab.txt")
    assert Vocabulary.read(tmp_path / "vocab.txt").tokens == VOCABULARY.tokens


def test_pinyin_ids_equal_the_published_ones():
    published = "11 26 2/17 26 20 4/30 14 1/9 10 2/9 10 5/7 10 14 1/15 26 4/25 26 1/29 14 6 19 3/17 10 5"
    found = [" ".join(map(str, np.trim_zeros(ids))) for ids in pinyin_ids("弗洛伊德的悲剧凸显了")]
    assert "/".join(found) == published
    assert pinyin_ids("女").tolist() == [[19, 27, 3, 0, 0, 0, 0, 0]]
    assert not pinyin_ids("CT1，").any()


def test_readings_depend_on_neighbours_also_in_traditional_script():
    assert (readings("重要")[0], readings("重复")[0]) == ("zhong4", "chong2")
    traditional, simplified = (tokenize(text, VOCABULARY, with_pinyin=True).pinyin for text in ("重\u200b複", "重复"))
    assert (traditional == simplified).all()


def test_tags():
    names = tag_names(["a", "b"])
    tags = tags_of([Span(0, 1, 1), Span(2, 5, 0), Span(5, 7, 1)], 8, 2)
    assert [names[tag] for tag in tags] == ["S-b", "O", "B-a", "I-a", "E-a", "B-b", "E-b", "O"]


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 6))))
def test_overlaps_are_settled_longest_first(places):
    spans = [Span(start, start + length, 0) for start, length in places]
    expected = []
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if all(span.end <= other.start or other.end <= span.start for other in expected):
            expected.append(span)
    assert keep_longest(spans) == sorted(expected)


@given(st.lists(st.integers(3, 100), min_size=1, max_size=40), st.integers(1, 8))
def test_a_layout_gives_every_window_its_own_room(sizes, spread):
    layout = lay_out(sizes, 100, spread=spread)
    taken = np.zeros((layout.rows, layout.length), int)
    for size, (row, column) in zip(sizes, layout.places, strict=True):
        taken[row, column : column + size] += 1
    assert taken.max() == 1
    assert taken.sum() == sum(sizes)
    assert layout.rows <= max(spread, 2 * sum(sizes) // 100 + 1)
