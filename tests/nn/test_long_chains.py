"""Both forms of the CRF on windows too long to enumerate, against the textbook recurrences in float64."""

import functools

import jax
import numpy as np
import pytest
from scipy.special import logsumexp

from medner_jax.encoding.tags import legal_moves
from medner_jax.nn.crf import Chain, Transitions
from medner_jax.nn.formulation import PLAIN, Formulation

pytestmark = pytest.mark.parametrize("chunked", [False, True])


def textbook(emissions, transitions):
    """The log partition, marginals, expected moves and best path of one window."""
    legal = legal_moves(emissions.shape[1] // 4)
    start, between, end = (
        np.where(ok, part.astype(float), -np.inf) for ok, part in zip(legal, transitions, strict=True)
    )
    emissions = emissions.astype(float)
    forward, best, backward = [start + emissions[0]], [start + emissions[0]], [end]
    for emission, mirrored in zip(emissions[1:], emissions[:0:-1], strict=True):
        forward.append(logsumexp(forward[-1][:, None] + between, axis=0) + emission)
        best.append((best[-1][:, None] + between).max(axis=0) + emission)
        backward.insert(0, logsumexp(between + mirrored + backward[0], axis=1))
    forward, backward = np.array(forward), np.array(backward)
    total, path = logsumexp(forward[-1] + end), [(best[-1] + end).argmax()]
    for scores in best[-2::-1]:
        path.insert(0, (scores + between[:, path[0]]).argmax())
    moves = np.exp(forward[:-1, :, None] + between + (emissions + backward)[1:, None] - total).sum(axis=0)
    return total, np.exp(forward + backward - total), moves, path


@functools.partial(jax.jit, static_argnums=3)
def computed(emissions, transitions, segments, chunked):
    chain = Chain(emissions, transitions, segments, True, chunked)
    total = jax.grad(lambda e, t: Chain(e, t, segments, True, chunked).log_partition().sum(), (0, 1))
    marginals, of_transitions = total(emissions, transitions)
    return chain.log_partition(), marginals, of_transitions.between, chain.best_path()


def problem(seed, length, types, rows=3):
    """The first row is one window. The others hold windows and gaps of any length."""
    random, tags = np.random.default_rng(seed), 4 * types + 1
    segments = np.cumsum(random.random((rows, length)) < 0.1, axis=1) + 1
    segments[segments % 3 == 0], segments[0] = 0, 1
    transitions = Transitions(*(random.normal(size=shape).astype(np.float32) for shape in (tags, (tags, tags), tags)))
    emissions = 2 * random.normal(size=(rows, length, tags)).astype(np.float32)
    emissions[..., 1 + types] += 4  # Long entities carry a tag's influence across several chunks.
    return emissions, transitions, segments


def assert_like_the_textbook(emissions, transitions, segments, chunked, reference=None):
    terms, marginals, moves, path = jax.device_get(computed(emissions, transitions, segments, chunked))
    expected_moves = 0
    for row, own in enumerate(segments):
        for window in (own == segment for segment in np.unique(own[own != 0])):
            scores = (emissions if reference is None else reference)[row, window]
            total, expected, own_moves, best = textbook(scores, transitions)
            if reference is None:
                assert terms[row, window].sum(dtype=float) == pytest.approx(total, rel=1e-5, abs=1e-5)
            np.testing.assert_allclose(marginals[row, window], expected, atol=1e-5)
            assert path[row, window].tolist() == best
            expected_moves += own_moves
    np.testing.assert_allclose(moves, expected_moves, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("length", "types"), [(1, 1), (2, 2), (17, 2), (128, 11), (101, 26), (509, 2)])
def test_any_length_and_tag_count(length, types, chunked):
    for seed in range(2):
        assert_like_the_textbook(*problem(seed, length, types), chunked)


@pytest.mark.parametrize("huge", [1e5, 1e12, 1e30])
def test_tags_that_are_certain_leave_the_other_tokens_exact(huge, chunked):
    emissions, transitions, segments = problem(0, 128, 11)
    random, certain, reference = np.random.default_rng(1), emissions.copy(), emissions.copy()
    for token in range(2, 128, 5):  # O or S, which any window can hold, at every place in a chunk.
        tag = random.choice([0, 40])
        certain[:, token, tag], reference[:, token, tag] = huge, 1e3
    assert_like_the_textbook(certain, transitions, segments, chunked, reference)


def test_huge_random_emissions_give_the_best_path_all_the_probability(chunked):
    emissions, transitions, segments = problem(0, 128, 11)
    _, marginals, _, path = jax.device_get(computed(1e12 * emissions, transitions, segments, chunked))
    assert path[0].tolist() == textbook(1e12 * emissions[0], jax.tree.map(np.zeros_like, transitions))[3]
    np.testing.assert_allclose(marginals[segments != 0], np.eye(45)[path[segments != 0]], atol=1e-5)


def test_a_window_is_exact_beside_one_with_huge_emissions(chunked):
    emissions, transitions, segments = problem(0, 128, 11)
    calm = (segments % 2 == 0) & (segments != 0)
    beside = np.where(calm[..., None], emissions, 1e12 * emissions)
    (terms, marginals, _, path), (own_terms, own_marginals, _, own_path) = (
        jax.device_get(computed(scores, transitions, segments, chunked)) for scores in (beside, emissions)
    )
    assert calm.any() and (path == own_path)[calm].all()
    np.testing.assert_allclose(terms[calm], own_terms[calm], atol=1e-5)
    np.testing.assert_allclose(marginals[calm], own_marginals[calm], atol=1e-5)


def test_chunks_are_chosen_for_accelerators_while_they_are_cheap(chunked):
    assert not Formulation(for_accelerator=True, on_tpu=True).chunks_crf(1, 45)
    form = Formulation(for_accelerator=True) if chunked else PLAIN
    assert [form.chunks_crf(rows, tags) for rows, tags in [(256, 45), (36, 105), (192, 105)]] == [
        chunked,
        chunked,
        False,
    ]
