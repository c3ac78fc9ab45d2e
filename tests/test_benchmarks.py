"""A ratio means something only if the peer is the same model, and the command runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from medner_jax import preset
from medner_jax.corpora import load_corpus
from medner_jax.encoding.packing import pack_alone
from medner_jax.training.start import Start

from support import ROOT, finish, start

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
    rows = [pack_alone(model.tokenize(text), model.vocabulary) for text in ("孩子头痛三天了，怎么办", "有点发烧")]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row.ids[0]).long() for row in rows], batch_first=True)
    for row, theirs in zip(rows, peer(ids, ids != 0).detach().numpy(), strict=True):
        ours = model.tagger(jnp.float32).apply({"params": params}, row, method="emissions")[0, 1:-1]
        np.testing.assert_allclose(ours, theirs[: len(ours)], atol=1e-4)


def test_the_comparison_runs_with_no_network(encoder, toy_data):
    options = ["--encoder", encoder, "--data", toy_data, "--rounds", 1, "--characters", 500, "--only", "student"]
    out, _ = finish(start(*options, launcher=[ROOT / "benchmarks/compare.py"], env={"HF_HUB_OFFLINE": "1"}))
    assert "| Student, prediction | BERT + CRF, ONNX Runtime int8 |" in out
