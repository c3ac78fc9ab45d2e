"""A ratio means something only if the peer is the same model, and the command runs."""

import re

import jax
import numpy as np
import pytest

from medner_jax import preset
from medner_jax.corpora import load_corpus
from medner_jax.encoding.packing import pack_alone
from medner_jax.training.tasks.tagging.start import Start

from support import ROOT, SMALL, finish, flags, start

torch = pytest.importorskip("torch")


def torch_head(head):
    """Our head's weights under the peer's names."""
    attention, gate, deepfm = head["attention"], head["gate"], head["deepfm"]
    dense = {"linear": deepfm["linear"], "deep.3": deepfm["deep_output"], "attention.out_proj": attention["output"]}
    dense |= {f"deep.{index}.0": deepfm[f"deep_{index}"] for index in range(3)}
    dense["gates"] = jax.tree.map(lambda *both: np.concatenate(both, -1), gate["sentence"], gate["state"])
    named = {f"{name}.weight": layer["kernel"].T for name, layer in dense.items()}
    named |= {f"{name}.bias": layer["bias"] for name, layer in dense.items() if "bias" in layer}
    named["attention.in_proj_weight"] = np.concatenate([attention[n]["kernel"].T for n in ("query", "key", "value")])
    named["factors"] = deepfm["factors"]
    for index in range(3):
        taps = head[f"conv_{index}"]["taps"]
        named[f"convolutions.{index}.weight"] = taps["kernel"].reshape(3, -1, len(taps["bias"])).T
        named[f"convolutions.{index}.bias"] = taps["bias"]
    for index, way in enumerate(("forward", "backward")):
        inputs = head["bilstm"][way]
        own = {"weight_ih": inputs["kernel"].T, "weight_hh": head["bilstm"]["recurrent"][index].T}
        own |= {"bias_ih": inputs["bias"], "bias_hh": 0 * inputs["bias"]}
        named |= {f"lstm.{name}_l0{'_reverse' * index}": array for name, array in own.items()}
    return {name: torch.tensor(np.array(array)) for name, array in named.items()}


def test_the_pytorch_peer_computes_our_scores(encoder, toy_data):
    from torch_tagger import Scorer

    config = preset("ours").override({"encoder.name": encoder})
    beginning = Start(config, load_corpus(toy_data, config.read), None)
    model, params, random = beginning.model, beginning.params(), np.random.default_rng(0)
    params["head"] = jax.tree.map(lambda a: a + random.normal(0, 0.1, a.shape).astype(np.float32), params["head"])
    peer = Scorer(encoder, len(model.labels)).eval()
    peer.head.load_state_dict(torch_head(params["head"]))
    rows = [
        pack_alone(model.row_encoder().tokenize(text), model.vocabulary)
        for text in ("孩子头痛三天了，怎么办", "有点发烧")
    ]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row.ids[0]).long() for row in rows], batch_first=True)
    for row, theirs in zip(rows, peer(ids, ids != 0).detach().numpy(), strict=True):
        ours = model.tagger().apply({"params": params}, row, method="emissions")[0, 1:-1]
        np.testing.assert_allclose(ours, theirs[: len(ours)], atol=1e-4)


def test_the_comparison_runs_with_no_network(encoder, toy_data):
    options = ["--encoder", encoder, "--data", toy_data, "--rounds", 1, "--characters", 500, "--only", "student"]
    out, _ = finish(start(*options, launcher=[ROOT / "benchmarks/compare.py"], env={"HF_HUB_OFFLINE": "1"}))
    assert "| Student, prediction | BERT + CRF, ONNX Runtime int8 |" in out


def test_the_peers_viterbi_for_a_card_equals_pytorch_crfs():
    from torch_tagger import MaskedCrf

    torch.manual_seed(0)
    crf, scores, real = MaskedCrf(3), torch.randn(9, 9, 13), torch.ones(9, 9).tril().bool()
    assert crf.decode_at_once(scores, real) == [path + [0] * (9 - len(path)) for path in crf.decode(scores, real)]


def test_the_benchmark_for_a_card_runs_on_a_cpu(encoder, toy_data):
    options = ["--encoder", encoder, "--data", toy_data, "--only", "training-256", "--peers", "tuned", *flags(SMALL)]
    out, _ = finish(start(*options, launcher=[ROOT / "benchmarks/gpu.py"], env={"HF_HUB_OFFLINE": "1"}))
    assert re.search(
        r"nothing cached \| [\d.]+ s .*\n\| Training, batch 256 \| [\d,]+/s .* eager [\d,]+/s \| \*\*", out
    )


def test_the_count_of_a_programs_cost():
    from described_card import cost_of

    program = """
%update (p: f32[1000,1000], q: f32[1,1000]) -> f32[1000,1000] {
  %p = f32[1000,1000]{1,0} parameter(0)
  %q = f32[1,1000]{1,0} parameter(1)
  ROOT %changed = f32[1000,1000]{1,0} dynamic-update-slice(%p, %q, %i, %j)
}
%body (state: (f32[1000,1000])) -> (f32[1000,1000]) {
  %a = f32[1000,1000]{1,0} get-tuple-element(%state), index=0
  %product = (bf16[500,1000]{1,0}, s8[33554432]{0}) custom-call(%a, %a), custom_call_target="__cublas$gemm"
  %kept = f32[1000,1000]{1,0} fusion(%a, %b), kind=kLoop, calls=%update
}
ENTRY %main (x: f32[1000,1000]) -> f32[1000,1000] {
  %copied = f32[1000,1000]{1,0} copy(%x)
  %loop = (f32[1000,1000]{1,0}) while(%t), condition=%c, body=%body, backend_config={"known_trip_count":{"n":"10"}}
}"""
    assert cost_of(program) == pytest.approx((21, 20, 4 + 10 * (1 + 0.004)))
