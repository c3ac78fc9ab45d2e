import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medner_jax.nn.decoders import CrfDecoder, NestedDecoder
from medner_jax.records import Span

TYPES, DEPTH, LENGTH, TAGS = 2, 3, 9, 9
NESTED, FLAT = NestedDecoder(TYPES, depth=DEPTH), CrfDecoder(TYPES)
RANDOM = np.random.default_rng(0)
SIZES = {"start": TAGS, "between": (TAGS, TAGS), "end": TAGS}
PARAMS = {"params": {name: RANDOM.normal(size=size).astype(np.float32) for name, size in SIZES.items()}}
decode = jax.jit(lambda decoder, *inputs: decoder.apply(PARAMS, *inputs, method="decode"), static_argnums=0)


def in_row(found, row):
    return [
        ((a, b, label), score)
        for a, b, label, score in zip(*(x[row].tolist() for x in found), strict=True)
        if label >= 0
    ]


spans = st.builds(
    lambda start, size, label: Span(start, min(start + size, LENGTH), label),
    st.integers(0, LENGTH - 1),
    st.integers(1, 5),
    st.integers(0, TYPES - 1),
)


@settings(max_examples=100)
@given(st.lists(spans, max_size=8))
def test_what_is_learned_is_what_is_decoded(gold):
    learned = NESTED.learnable(gold)
    assert set(learned) <= set(gold)
    if len(set(gold)) <= DEPTH:
        assert set(learned) == set(gold)
    emissions = 50 * np.eye(TAGS, dtype=np.float32)[NESTED.targets(learned, LENGTH)].reshape(1, LENGTH, -1)
    found = in_row(decode(NESTED, emissions, np.ones((1, LENGTH), np.int32)), 0)
    assert sorted(span for span, _ in found) == [span[:3] for span in learned]


def test_each_level_is_a_masked_crf_and_an_entity_is_given_once():
    segments = np.array([[1, 1, 1, 0, 2, 2, 2, 2, 2], [0, 1, 1, 1, 1, 1, 1, 0, 0]])
    levels = (2 * RANDOM.normal(size=(1, 2, LENGTH, TAGS)) + RANDOM.normal(size=(DEPTH, 2, LENGTH, TAGS))).astype("f")
    emissions = np.concatenate(levels, axis=-1)
    for row in range(2):
        alone = list(itertools.chain.from_iterable(in_row(decode(FLAT, level, segments), row) for level in levels))
        expected = {span: 1 - np.prod([1 - p for other, p in alone if other == span]) for span, _ in alone}
        found = in_row(decode(NESTED, emissions, segments), row)
        assert len(found) == len(expected) < len(alone)
        assert dict(found) == pytest.approx(expected, abs=1e-5)
    tags = np.stack([NESTED.targets([Span(1, 3, 0), Span(2, 3, 1), Span(4, 6, 1)], LENGTH)] * 2)
    for method in ("loss", "cross_entropy"):
        each = [FLAT.apply(PARAMS, level, segments, tags[..., i], method=method) for i, level in enumerate(levels)]
        assert NESTED.apply(PARAMS, emissions, segments, tags, method=method) == pytest.approx(
            float(sum(each)), rel=1e-5
        )
