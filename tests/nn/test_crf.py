"""The decoders against enumeration of every path, in float64."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from medner_jax import ModelConfig
from medner_jax.encoding.tags import legal_moves, tag_names
from medner_jax.nn.crf import Chain, Transitions
from medner_jax.nn.decoders import make_decoder
from medner_jax.nn.formulation import Formulation

NAMES = tag_names(["x", "y"])
SEGMENTS = np.array([[0, 1, 1, 1, 1, 0, 0, 2, 3, 3, 3, 0], [4, 4, 4, 4, 0, 0, 0, 0, 0, 0, 5, 5]])
WINDOWS = [(0, 1, 5), (0, 7, 8), (0, 8, 11), (1, 0, 4), (1, 10, 12)]

both_ways = pytest.mark.parametrize("chunked", [False, True])


def is_legal(names):
    padded = ["O", *names, "O"]
    return all(
        (after[0] in "IE" and after[2:] == before[2:]) if before[0] in "BI" else after[0] in "OBS"
        for before, after in itertools.pairwise(padded)
    )


def entities(names):
    found = set()
    for start, end in itertools.combinations(range(len(names) + 1), 2):
        label = names[start][2:]
        kinds = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
        if list(names[start:end]) == [f"{kind}-{label}" for kind in kinds]:
            found.add((start, end, label))
    return found


def enumerate_paths(emissions, transitions, masked):
    start, between, end = (np.asarray(part, float) for part in transitions)
    every = itertools.product(range(len(NAMES)), repeat=len(emissions))
    paths = np.array([path for path in every if not masked or is_legal([NAMES[tag] for tag in path])])
    scores = emissions.astype(float)[np.arange(len(emissions)), paths].sum(1)
    return paths, scores + start[paths[:, 0]] + between[paths[:, :-1], paths[:, 1:]].sum(1) + end[paths[:, -1]]


def problem(seed, scale=2.0):
    random = np.random.default_rng(seed)
    transitions = Transitions(*(jnp.asarray(random.normal(size=shape), jnp.float32) for shape in (9, (9, 9), 9)))
    return (scale * random.normal(size=(*SEGMENTS.shape, 9))).astype(np.float32), transitions


@both_ways
@pytest.mark.parametrize("masked", [True, False])
def test_partition_gradient_and_best_path(masked, chunked):
    @jax.jit
    def compute(emissions, transitions):
        chain = Chain(emissions, transitions, SEGMENTS, masked, chunked)
        total = jax.grad(lambda e, t: Chain(e, t, SEGMENTS, masked, chunked).log_partition().sum(), (0, 1))
        return (
            chain.log_partition(),
            total(emissions, transitions),
            chain.best_path(),
            chain.path_score(chain.best_path()),
        )

    for seed in range(3):
        emissions, transitions = problem(seed)
        terms, (marginals, gradient), best, best_score = jax.device_get(compute(emissions, transitions))
        expected_marginals, expected = (
            np.zeros(emissions.shape),
            Transitions(np.zeros(9), np.zeros((9, 9)), np.zeros(9)),
        )
        for row, first, after in WINDOWS:
            paths, scores = enumerate_paths(emissions[row, first:after], transitions, masked)
            assert terms[row, first:after].sum() == pytest.approx(logsumexp(scores), abs=1e-5)
            assert best[row, first:after].tolist() == paths[scores.argmax()].tolist()
            assert best_score[row, first:after].sum() == pytest.approx(scores.max(), abs=1e-5)
            weights = softmax(scores)
            np.add.at(expected_marginals[row], (np.arange(first, after), paths), weights[:, None])
            np.add.at(expected.start, paths[:, 0], weights)
            np.add.at(expected.between, (paths[:, :-1], paths[:, 1:]), weights[:, None])
            np.add.at(expected.end, paths[:, -1], weights)
        assert not terms[SEGMENTS == 0].any()
        for found, wanted in zip((marginals, *gradient), (expected_marginals, *expected), strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-5)


@both_ways
@pytest.mark.parametrize("name", ["masked_crf", "crf", "softmax"])
def test_spans_their_probabilities_and_the_loss(name, chunked):
    decoder = make_decoder(ModelConfig(decoder=name), 2, Formulation(for_accelerator=chunked))
    decode = jax.jit(lambda params, e: decoder.apply({"params": params}, e, SEGMENTS, method="decode"))
    loss = jax.jit(lambda params, e, tags: decoder.apply({"params": params}, e, SEGMENTS, tags, method="loss"))
    lengths = set()
    for seed in range(4):
        emissions, transitions = problem(seed)
        emissions[0, 1:5][np.arange(4), [1, 3, 3, 5]] += 5  # Makes a long entity likely, even for the softmax.
        if name == "softmax":
            transitions = jax.tree.map(jnp.zeros_like, transitions)
        output = jax.device_get(decode(transitions._asdict(), emissions))
        slots = zip(*np.nonzero(output.label >= 0), strict=True)
        found = {(at[0], output.start[at], output.end[at], "xy"[output.label[at]]): output.score[at] for at in slots}
        expected, gold, expected_loss = {}, np.zeros_like(SEGMENTS), 0
        for row, first, after in WINDOWS:
            paths, scores = enumerate_paths(emissions[row, first:after], transitions, name == "masked_crf")
            held = [entities([NAMES[tag] for tag in path]) for path in paths]
            for start, end, label in held[scores.argmax()]:
                probability = softmax(scores)[[(start, end, label) in each for each in held]].sum()
                expected[row, first + start, first + end, label] = probability
                lengths.add(end - start)
            gold[row, first:after] = paths[seed % 3]
            expected_loss += logsumexp(scores) - scores[seed % 3]
        assert found == pytest.approx(expected, abs=1e-5)
        assert loss(transitions._asdict(), emissions, gold) == pytest.approx(expected_loss, rel=1e-5)
    assert {1, 4} <= lengths


def test_kept_fragments_are_seqevals_default_chunks():
    from seqeval.metrics.sequence_labeling import get_entities

    tags = np.random.default_rng(0).integers(len(NAMES), size=(200, 6))
    decoder = make_decoder(ModelConfig(decoder="softmax", fragments="keep"), 2)
    found = jax.device_get(decoder.apply({}, jax.nn.one_hot(tags, len(NAMES)), np.ones_like(tags), method="decode"))
    for own, starts, ends, labels in zip(tags, *found[:3], strict=True):
        chunks = [
            ("xy"[label], start, end - 1) for start, end, label in zip(starts, ends, labels, strict=True) if label >= 0
        ]
        assert chunks == get_entities([NAMES[tag] for tag in own])


@both_ways
@pytest.mark.parametrize("scale", [1e2, 1e5, 1e12])
def test_no_illegal_path_however_large_the_emissions(scale, chunked):
    for seed in range(10):
        emissions, transitions = problem(seed, scale)
        emissions[..., 3:5] += 3 * scale  # Every token wants to be I.
        best, terms, marginals = jax.device_get(_extreme(emissions, transitions, chunked))
        assert np.isfinite(marginals).all()
        for row, first, after in WINDOWS:
            assert is_legal([NAMES[tag] for tag in best[row, first:after]])
            if seed == 0:
                _, scores = enumerate_paths(emissions[row, first:after], transitions, True)
                assert terms[row, first:after].sum() == pytest.approx(logsumexp(scores), rel=1e-5)


@functools.partial(jax.jit, static_argnums=2)
def _extreme(emissions, transitions, chunked):
    chain = Chain(emissions, transitions, SEGMENTS, True, chunked)
    marginals = jax.grad(lambda e: chain._replace(emissions=e).log_partition().sum())(emissions)
    return chain.best_path(), chain.log_partition(), marginals


def test_counts_of_legal_moves_and_paths():
    assert [int(part.sum()) for part in legal_moves(26)] == [53, 2913, 53]
    segments = np.tril(np.ones((5, 5), int))
    zeros = Transitions(jnp.zeros(5), jnp.zeros((5, 5)), jnp.zeros(5))
    terms = Chain(jnp.zeros((5, 5, 5)), zeros, segments, True).log_partition()
    np.testing.assert_allclose(np.exp(terms.sum(1)), [2, 5, 13, 34, 89], rtol=1e-5)
