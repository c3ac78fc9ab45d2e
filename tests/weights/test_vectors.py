"""Static vectors, against files that gensim writes."""

import numpy as np
import pytest
from gensim.models import KeyedVectors

from medner_jax import MednerError, preset
from medner_jax.weights.vectors import read_vectors, static_encoder, train_word2vec

from support import toy_documents

WORDS = ["頭", "头", "头痛", "發", "A", "，", "</s>", "3"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "options"), [("a.txt", {}), ("a.txt", {"write_header": False}), ("a.bin", {"binary": True})]
)
def test_word2vec_and_glove_files(tmp_path, name, options):
    stored = KeyedVectors(5)
    stored.add_vectors(WORDS, TABLE)
    stored.save_word2vec_format(str(tmp_path / name), **options)
    found = read_vectors(tmp_path / name)
    assert list(found) == ["头", "发", "a", "，", "3"]
    np.testing.assert_array_equal(np.stack(list(found.values())), TABLE[[1, 3, 4, 5, 7]])


@pytest.mark.parametrize(
    ("content", "message"),
    [("头 1 2\n痛 1", "line 2"), ("头痛 1 2\n", "no vector for any single"), ("头 1 nan\n", "finite")],
)
def test_a_wrong_file_is_explained(tmp_path, content, message):
    (tmp_path / "a.txt").write_text(content, encoding="utf-8")
    with pytest.raises(MednerError, match=message):
        read_vectors(tmp_path / "a.txt")


def test_word2vec_repeats_with_its_seed():
    texts = [document.text for document in toy_documents(60, 0)] + ["鼾"]
    first, again, other = (train_word2vec(texts, 8, seed) for seed in (0, 0, 1))
    assert "鼾" not in first
    assert np.array_equal(first["头"], again["头"])
    assert not np.array_equal(first["头"], other["头"])


def test_glove_needs_its_file():
    with pytest.raises(MednerError, match=r"--encoder\.vectors"):
        static_encoder(preset("glove"), [])
