"""Each layer of the head against an independent reference."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn
from scipy.special import expit, softmax

from medner_jax.nn.attention import SelfAttention
from medner_jax.nn.context import Convolution, GlobalGate
from medner_jax.nn.deepfm import DeepFM, pairwise
from medner_jax.nn.dropout import dropout
from medner_jax.nn.formulation import PLAIN, Formulation
from medner_jax.nn.gca import GatedContext
from medner_jax.nn.lstm import BiLSTM
from medner_jax.nn.products import matmul

# The last is exactly what a card is given, with its padded rows.
FORMULATIONS = [PLAIN, Formulation(for_accelerator=True), Formulation(for_accelerator=True, on_cpu=False)]
SEGMENTS = np.array([[0, 1, 1, 1, 1, 1, 2, 2, 0, 3], [4] * 10])
WINDOWS = [(0, slice(1, 6)), (0, slice(6, 8)), (0, slice(9, 10)), (1, slice(0, 10))]
X = np.random.default_rng(0).normal(size=(2, 10, 6)).astype(np.float32)


def random_params(layer, *inputs):
    """Biases too, which would otherwise be zero and untested."""
    random = np.random.default_rng(1)
    shapes = jax.eval_shape(layer.init, jax.random.key(0), *inputs)["params"]
    return jax.tree.map(lambda shape: random.normal(0, 0.4, shape.shape).astype(np.float32), shapes)


def applied(layer, *inputs):
    params = random_params(layer, *inputs)
    return params, np.asarray(jax.jit(layer.apply)({"params": params}, *inputs))


def affine(x, params):
    return x @ params["kernel"] + params.get("bias", 0)


@pytest.mark.parametrize("form", FORMULATIONS)
def test_bilstm_outputs_and_gradients_equal_pytorchs(form):
    torch = pytest.importorskip("torch")
    layer = BiLSTM(4, form)
    params, output = applied(layer, X, SEGMENTS)
    weights = np.random.default_rng(2).normal(size=output.shape).astype(np.float32) * (SEGMENTS != 0)[..., None]
    gradients, input_gradient = jax.grad(
        lambda p, x: (layer.apply({"params": p}, x, SEGMENTS) * weights).sum(), (0, 1)
    )(params, X)

    def as_torch(tree):
        named = {}
        for index, (way, suffix) in enumerate((("forward", "l0"), ("backward", "l0_reverse"))):
            named[f"weight_ih_{suffix}"], named[f"bias_ih_{suffix}"] = tree[way]["kernel"].T, tree[way]["bias"]
            named[f"weight_hh_{suffix}"] = tree["recurrent"][index].T
        return named

    reference = torch.nn.LSTM(6, 4, bidirectional=True)
    reference.load_state_dict(
        {name: torch.tensor(as_torch(params).get(name, np.zeros(16))) for name in reference.state_dict()}
    )
    x = torch.tensor(X, requires_grad=True)
    for window in WINDOWS:
        expected, _ = reference(x[window])
        np.testing.assert_allclose(output[window], expected.detach(), atol=1e-5)
        (expected * torch.tensor(weights[window])).sum().backward()
    np.testing.assert_allclose(input_gradient, x.grad, atol=1e-5)
    for name, gradient in as_torch(gradients).items():
        np.testing.assert_allclose(gradient, getattr(reference, name).grad, atol=1e-5)


@pytest.mark.parametrize("combine", ["concat", "sum"])
def test_gate_follows_the_formulas(combine):
    params, output = applied(GlobalGate(combine, PLAIN), X, SEGMENTS)
    for window in WINDOWS:
        states = X[window]
        ends = [states[-1, :3], states[0, 3:]]
        sentence = np.concatenate(ends if combine == "concat" else ends[::-1])
        for state, found in zip(states, output[window], strict=True):
            both = np.concatenate([sentence, state])
            parts = [expit(affine(both, params["sentence"])) * sentence, expit(affine(both, params["state"])) * state]
            np.testing.assert_allclose(found, np.concatenate(parts) if combine == "concat" else sum(parts), atol=1e-5)


@pytest.mark.parametrize(("width", "dilation"), [(1, 1), (3, 1), (5, 1), (3, 4)])
def test_convolution_equals_flaxs_on_each_window(width, dilation):
    params, output = applied(Convolution(7, width, PLAIN, dilation), X, SEGMENTS)
    flax_params = {"kernel": params["taps"]["kernel"].reshape(width, 6, 7), "bias": params["taps"]["bias"]}
    for window in WINDOWS:
        expected = nn.Conv(7, (width,), padding="SAME", kernel_dilation=dilation).apply(
            {"params": flax_params}, X[window][None]
        )[0]
        np.testing.assert_allclose(output[window], expected, atol=1e-5)


def test_gca_equals_pytorchs_rnns_and_attention_under_the_papers_gates():
    torch = pytest.importorskip("torch")
    params, output = applied(GatedContext(4, True, PLAIN), X, SEGMENTS)
    states = BiLSTM(4, PLAIN).apply({"params": params["bilstm"]}, X, SEGMENTS)

    def loaded(module, *weights):
        module.load_state_dict(dict(zip(module.state_dict(), map(torch.tensor, weights), strict=True)))
        return lambda x: (
            module(*[torch.tensor(np.array(x))] * (1 if isinstance(module, torch.nn.RNN) else 3))[0].detach().numpy()
        )

    def rnn(own):
        return loaded(
            torch.nn.RNN(8, 8), own["input"]["kernel"].T, own["recurrent"].T, own["input"]["bias"], np.zeros(8)
        )

    def gated(near, far, name):
        gate = expit(affine(np.hstack([near, far]), params[name]))
        return gate * near + (1 - gate) * far

    *inner, outer = (params["attention"][name] for name in ("query", "key", "value", "output"))
    inputs = (np.concatenate([each[part].T for each in inner]) for part in ("kernel", "bias"))
    attention = loaded(torch.nn.MultiheadAttention(8, 8), *inputs, outer["kernel"].T, outer["bias"])
    for window in WINDOWS:
        characters = rnn(params["characters"])(states[window])
        mixed = gated(characters, rnn(params["phrases"])(characters), "phrase_gate")
        np.testing.assert_allclose(output[window], gated(mixed, attention(mixed), "sentence_gate"), atol=1e-5)


@pytest.mark.parametrize("form", FORMULATIONS)
def test_attention_follows_the_formula(form):
    params, output = applied(SelfAttention(2, form, use_bias=False), X, SEGMENTS)
    for window in WINDOWS:
        projected = (np.split(affine(X[window], params[name]), 2, axis=1) for name in ("query", "key", "value"))
        heads = [softmax(q @ k.T / 3**0.5, axis=1) @ v for q, k, v in zip(*projected, strict=True)]
        np.testing.assert_allclose(output[window], affine(np.hstack(heads), params["output"]), atol=1e-5)


def test_the_fused_attention_is_called_rightly(monkeypatch):
    """cuDNN needs a card, so JAX's own implementation of the same interface takes its place."""
    calls, attend = [], jax.nn.dot_product_attention

    def without_cudnn(*arrays, implementation, **options):
        calls.append(implementation)
        return attend(*arrays, implementation="xla", **options)

    monkeypatch.setattr(jax.nn, "dot_product_attention", without_cudnn)
    x = np.random.default_rng(0).normal(size=(2, 10, 16)).astype(np.float32)
    params, expected = applied(SelfAttention(2, PLAIN), x, SEGMENTS)
    fused = SelfAttention(2, Formulation(for_accelerator=True, has_cudnn_attention=True), dropout=0.5)
    with jax.numpy_rank_promotion("allow"):
        np.testing.assert_allclose(fused.apply({"params": params}, x, SEGMENTS), expected, atol=1e-5)
    dropped = fused.apply({"params": params}, x, SEGMENTS, rngs={"dropout": jax.random.key(0)})
    assert calls == ["cudnn"] and np.abs(dropped - expected).max() > 0.1


def test_deepfm_equals_the_explicit_pairwise_sum():
    params, output = applied(DeepFM(5, 3, (4, 4), PLAIN), X)
    unit, factors = X / np.linalg.norm(X, axis=-1, keepdims=True), params["factors"]
    pairs = sum(
        (unit[..., i] * unit[..., j])[..., None] * (factors[i] * factors[j]).sum(-1)
        for i, j in itertools.combinations(range(6), 2)
    )
    deep = X
    for name in ("deep_0", "deep_1", "deep_output"):
        deep = np.maximum(affine(deep, params[name]), 0)
    np.testing.assert_allclose(output, affine(X, params["linear"]) + pairs + deep, atol=1e-5)


def test_pairwise_worked_example():
    factors = jnp.array([[1, 0], [0.5, 1], [2, -1]])[:, None]
    assert pairwise(jnp.array([[1.0, 2, -1]]), factors).item() == pytest.approx(-1)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_products_and_their_gradients_round_only_the_operands(dtype):
    random = np.random.default_rng(0)
    a, b, back = (random.normal(size=shape).astype(np.float32) for shape in ((2, 5, 40), (40, 7), (2, 5, 7)))
    output, pull_back = jax.vjp(jax.jit(lambda a, b: matmul(a, b, Formulation(dtype))), a, b)
    found = (output, *pull_back(back))
    a, b, back = (array.astype(dtype).astype(float) for array in (a, b, back))
    for got, wanted in zip(found, (a @ b, back @ b.T, np.einsum("rti,rto->io", a, back)), strict=True):
        assert got.dtype == jnp.float32
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_dropout_is_unbiased_and_independent():
    class Twice(nn.Module):
        def __call__(self, x):
            return jnp.stack([dropout(self, x, 0.1), dropout(self, x, 0.1)])

    ones = jnp.ones((512, 768))
    assert (Twice().apply({}, ones) == 1).all()
    masks = np.concatenate([Twice().apply({}, ones, rngs={"dropout": jax.random.key(seed)}) for seed in (0, 1)])
    noise = 4 / ones.size**0.5  # Four standard errors of a correlation.
    assert np.abs(masks.mean(axis=(1, 2)) - 1).max() < noise / 3
    assert np.abs((masks == 0).mean(axis=(1, 2)) - 0.1).max() < noise * 0.3
    shifted = [np.roll(masks[0], by, axis) for by in (1, 2, 64) for axis in (0, 1)]
    correlations = np.corrcoef([mask.ravel() for mask in (*masks, *shifted)])[0, 1:]
    assert np.abs(correlations).max() < noise
