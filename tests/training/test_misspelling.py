import numpy as np
from pypinyin import lazy_pinyin

from medner_jax.encoding.packing import Piece
from medner_jax.encoding.tokens import tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.training.misspelling import Misspeller

VOCABULARY = Vocabulary(["[UNK]", "[CLS]", "[SEP]", *"头投偷頭痛通同咳a3，", "##透"])


def test_only_the_sound_and_the_length_stay():
    tokens = tokenize("咳咳" + "頭痛3A，咳" * 500, VOCABULARY, with_pinyin=True)
    before = tokens.ids.copy()
    misspell, piece = Misspeller(VOCABULARY, ["投" * 15], 0.3), Piece(tokens, 2, 4, 2990, 3002)
    noisy = misspell(piece, np.random.default_rng(0))
    assert noisy[1:] == (0, 2, 2988, 3000, None)
    typed = noisy.tokens.characters
    swaps = [(a, b) for a, b in zip("头痛3a，咳" * 500, typed, strict=True) if a != b]
    assert set(swaps) == {("头", "投"), ("头", "偷"), ("痛", "通"), ("痛", "同")}
    assert all(lazy_pinyin(a) == lazy_pinyin(b) for a, b in swaps)
    assert 260 < len(swaps) < 340
    assert swaps.count(("头", "投")) > 2 * swaps.count(("头", "偷"))
    afresh = tokenize(typed, VOCABULARY, with_pinyin=True)
    np.testing.assert_array_equal(noisy.tokens.ids, afresh.ids)
    np.testing.assert_array_equal(noisy.tokens.pinyin, afresh.pinyin)
    np.testing.assert_array_equal(tokens.ids, before)
    assert misspell(piece, np.random.default_rng(0)).tokens.characters == typed
