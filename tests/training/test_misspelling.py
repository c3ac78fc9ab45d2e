import numpy as np
import pytest
from pypinyin import lazy_pinyin

from medner_jax.encoding.packing import Piece
from medner_jax.encoding.tokens import tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.records import Span
from medner_jax.training.tasks.tagging.homophones import HomophoneAugmenter

VOCABULARY = Vocabulary(["[UNK]", "[CLS]", "[SEP]", *"头投偷頭痛通同咳a3，", "##透"])


def test_only_the_sound_and_the_length_stay():
    tokens = tokenize("咳咳" + "頭痛3A，咳" * 500, VOCABULARY, with_pinyin=True)
    before = tokens.ids.copy()
    misspell, piece = HomophoneAugmenter(VOCABULARY, ["投" * 15], 0.3), Piece(tokens, 2, 4, 2990, 3002)
    mentions = [Span(start, start + 4, 0) for start in range(4, 2980, 6)]
    noisy = misspell(piece, mentions, np.random.default_rng(0))
    assert noisy[1:] == (0, 2, 2988, 3000, None)
    typed = noisy.tokens.characters
    swaps = [(a, b) for a, b in zip("头痛3a，咳" * 500, typed, strict=True) if a != b]
    assert set(swaps) == {("头", "投"), ("头", "偷"), ("痛", "通"), ("痛", "同")}
    assert all(lazy_pinyin(a) == lazy_pinyin(b) for a, b in swaps)
    assert swaps.count(("头", "投")) > 2 * swaps.count(("头", "偷"))
    afresh = tokenize(typed, VOCABULARY, with_pinyin=True)
    np.testing.assert_array_equal(noisy.tokens.ids, afresh.ids)
    np.testing.assert_array_equal(noisy.tokens.pinyin, afresh.pinyin)
    np.testing.assert_array_equal(tokens.ids, before)
    assert misspell(piece, mentions, np.random.default_rng(0)).tokens.characters == typed


def test_the_share_is_of_mentions_and_other_characters_are_seldom_touched():
    tokens = tokenize("咳" + "头痛同投" * 4000, VOCABULARY, with_pinyin=False)
    mentions = [Span(start + a, start + b, 0) for start in range(0, 16000, 4) for a, b in ((0, 2), (2, 3))]
    noisy = HomophoneAugmenter(VOCABULARY, [], 0.4)(
        Piece(tokens, 0, 1, 16001, 16001), mentions, np.random.default_rng(0)
    )
    changed = (noisy.tokens.ids != tokens.ids)[1:].reshape(-1, 4)
    assert changed[:, :2].any(axis=1).mean() == pytest.approx(0.4 + 0.6 * (1 - 0.96**2), abs=0.02)
    assert changed[:, 2:].mean(axis=0) == pytest.approx([0.04, 0.04], abs=0.01)
