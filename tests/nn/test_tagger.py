import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medner_jax import preset
from medner_jax.encoding.packing import Piece, pack
from medner_jax.encoding.tokens import tokenize
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.nn.bert import Architecture
from medner_jax.nn.tagger import Tagger, Targets, blank_rows
from medner_jax.weights.pretrained import encoder_shapes
from medner_jax.weights.self_check import BASE, LARGE

ALPHABET = "头痛重要便血发烧a1，"
VOCABULARY = Vocabulary(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *ALPHABET])
TINY = Architecture(
    vocab_size=16, hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8, is_chinesebert=True
)
SMALL = Architecture(vocab_size=16, hidden_size=8, num_attention_heads=2, dilations=(1, 4))


def count(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def test_chinesebert_has_its_published_size():
    assert count(encoder_shapes(BASE)) == 146_747_392
    assert count(encoder_shapes(LARGE)) == 371_967_744
    fusion = encoder_shapes(LARGE)["embeddings"]["fusion"]
    assert fusion["glyph"]["embedding"].shape == (23236, 1728)
    assert fusion["mix"]["kernel"].shape == (3072, 1024)


def test_the_papers_head_has_the_size_worked_out_by_hand():
    tagger = Tagger(preset("paper"), BASE, 26)
    params = jax.eval_shape(tagger.init, jax.random.key(0), blank_rows(BASE))["params"]
    assert {name: count(part) for name, part in params["head"].items()} == {
        **{f"conv_{index}": 5_310_720 // 3 for index in range(3)},
        "attention": 2_359_296,
        "bilstm": 3_542_016,
        "gate": 2_360_832,
        "deepfm": 242_025 + 1_935_360 + 1_284_905,
    }
    assert count(params["head"]) + count(params["decoder"]) == 17_046_389


@functools.cache
def reader(decoder, sizes):
    tagger = Tagger(preset("ours").override({"model.decoder": decoder, "model.deep_widths": (8,)}), sizes, 2)
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(tagger.init, jax.random.key(0), blank_rows(sizes))
    variables = jax.tree.map(lambda shape: jnp.asarray(random.normal(0, 0.5, shape.shape), jnp.float32), shapes)

    def everything(tagger, rows):
        return tagger.emissions(rows), tagger(rows).spans, tagger.loss(rows, Targets(jnp.zeros_like(rows.ids)))

    run = jax.jit(lambda rows: tagger.apply(variables, rows, method=everything))
    return lambda pieces, places, shape: jax.device_get(run(pack(pieces, places, shape, VOCABULARY, with_pinyin=True)))


@st.composite
def pieces(draw, shortest=1):
    size = draw(st.integers(shortest, 10))
    tokens = tokenize(draw(st.text(ALPHABET, min_size=size, max_size=size)), VOCABULARY, with_pinyin=True)
    first = draw(st.integers(0, size - 1))
    return Piece(tokens, 0, first, draw(st.integers(first + 1, size)), size)


def window(output, piece, row, column):
    emissions, found, _ = output
    slots = [slot for slot in range(column, column + piece.size) if found.label[row, slot] >= 0]
    spans = {
        (found.start[row, s] - column, found.end[row, s] - column, found.label[row, s]): found.score[row, s]
        for s in slots
    }
    return emissions[row, column + 1 : column + piece.size - 1], spans


@pytest.mark.parametrize(
    ("decoder", "sizes"), [("masked_crf", TINY), ("crf", TINY), ("softmax", TINY), ("masked_crf", SMALL)]
)
@settings(max_examples=40)
@given(pieces(shortest=10), st.lists(pieces(), max_size=3), st.data())
def test_a_window_is_the_same_alone_padded_or_packed(decoder, sizes, full, others, data):
    run = reader(decoder, sizes)
    windows = data.draw(st.permutations([full, *others]))
    places, used = [], [0, 0]
    for piece in windows:
        row = data.draw(st.integers(0, 1))
        places.append((row, used[row] + data.draw(st.integers(0, 1))))
        used[row] = places[-1][1] + piece.size
    packed = run(windows, places, (2, 52))
    alone = [run([piece], [(0, 0)], (1, 12)) for piece in windows]  # `full` has no padding at all.
    for piece, place, own in zip(windows, places, alone, strict=True):
        (emissions, spans), (expected_emissions, expected_spans) = (
            window(packed, piece, *place),
            window(own, piece, 0, 0),
        )
        np.testing.assert_allclose(emissions, expected_emissions, atol=1e-4)
        assert spans == pytest.approx(expected_spans, abs=1e-4)
    assert packed[2] == pytest.approx(sum(own[2] for own in alone), abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"model.convolutions": 0, "model.bilstm": False, "model.deepfm": False}, {"dense"}),
        ({"model.convolutions": 1, "model.attention": False, "model.gate": "none"}, {"conv_0", "bilstm", "deepfm"}),
        ({"model.convolutions": 0, "model.gate": "sum", "model.deepfm": False}, {"bilstm", "gate", "dense"}),
    ],
)
def test_the_config_chooses_the_parts(settings, parts):
    tagger = Tagger(preset("ours").override(settings), TINY, 2)
    assert set(jax.eval_shape(tagger.init, jax.random.key(0), blank_rows(TINY))["params"]["head"]) == parts
