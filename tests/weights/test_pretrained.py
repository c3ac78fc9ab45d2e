import dataclasses
import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy

from medner_jax import EncoderConfig, MednerError
from medner_jax.encoding.packing import pack_alone
from medner_jax.encoding.tokens import tokenize
from medner_jax.nn.bert import Embeddings
from medner_jax.nn.formulation import PLAIN
from medner_jax.weights import self_check
from medner_jax.weights.hub import find_encoder
from medner_jax.weights.pretrained import load_pretrained
from medner_jax.weights.self_check import check_published_outputs, describe_check, hidden_states

from support import SHARED, needs_shared, skip_unless_on_hub, write_encoder


def load(name):
    return load_pretrained(find_encoder(EncoderConfig(name=str(name))))


def from_the_hub(name):
    skip_unless_on_hub(name)
    return find_encoder(EncoderConfig(name=name))


@needs_shared
@pytest.mark.parametrize("weights", ["pytorch_model.bin", "pytorch_model.zip-format.bin"])
def test_chinesebert_equals_its_authors_code(weights):
    folder = SHARED / "chinesebert-tiny"
    encoder = load_pretrained(
        dataclasses.replace(find_encoder(EncoderConfig(name=str(folder))), weights=folder / weights)
    )
    embed = jax.jit(Embeddings(encoder.architecture, PLAIN).apply)
    for case in json.loads((folder / "expected.json").read_bytes())["cases"]:
        rows = pack_alone(tokenize(case["text"], encoder.vocabulary, with_pinyin=True), encoder.vocabulary)
        assert rows.ids[0].tolist() == case["input_ids"]
        assert rows.pinyin[0].tolist() == case["pinyin_ids"]
        np.testing.assert_allclose(
            embed({"params": encoder.params["embeddings"]}, rows)[0], case["embeddings"], rtol=0, atol=1e-4
        )
        np.testing.assert_allclose(hidden_states(encoder, case["text"]), case["hidden"], rtol=0, atol=1e-4)


def test_bert_base_chinese_equals_pytorchs():
    torch = pytest.importorskip("torch")
    import transformers

    files = from_the_hub("google-bert/bert-base-chinese")
    text = "孩子咳嗽三天，医生说是支气管炎，开了阿莫西林。"
    ids = transformers.BertTokenizer.from_pretrained(files.config.parent)(text, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        expected = transformers.BertModel.from_pretrained(files.config.parent)(ids).last_hidden_state[0]
    np.testing.assert_allclose(hidden_states(load_pretrained(files), text), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "head", "settings", "weights"),
    [
        ("Bert", "ForPreTraining", {}, "pytorch_model.bin"),  # BERT, BERT-wwm
        ("Bert", "ForMaskedLM", {}, "pytorch_model.bin"),  # MacBERT, and the Chinese RoBERTas, which are BERTs
        (
            "Ernie",
            "ForMaskedLM",
            {"hidden_act": "relu", "layer_norm_eps": 1e-5, "max_position_embeddings": 513},
            "pytorch_model.bin",
        ),
        ("Ernie", "Model", {"hidden_act": "relu"}, "model.safetensors"),
    ],
)
def test_each_encoder_family_equals_its_transformers_class(copy, family, head, settings, weights):
    torch = pytest.importorskip("torch")
    import transformers

    sizes = {key: value for key, value in json.loads((copy / "config.json").read_text()).items() if key != "model_type"}
    torch.manual_seed(0)
    reference = getattr(transformers, family + head)(
        getattr(transformers, f"{family}Config")(**sizes, **settings, initializer_range=0.3)
    )
    reference.eval().save_pretrained(copy)
    if weights.endswith(".bin"):
        (copy / "model.safetensors").unlink()
        torch.save(reference.state_dict(), copy / weights)
    encoder, text = load(copy), "孩子咳嗽三天"
    ids = pack_alone(tokenize(text, encoder.vocabulary, with_pinyin=False), encoder.vocabulary).ids
    expected = reference.base_model(torch.tensor(ids).long()).last_hidden_state[0].detach()
    np.testing.assert_allclose(hidden_states(encoder, text), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("size", ["base", "large"])
def test_real_chinesebert_gives_its_published_outputs(size):
    outcome = check_published_outputs(load_pretrained(from_the_hub(f"ShannonAI/ChineseBERT-{size}")))
    assert outcome["passed"], outcome


def test_the_published_outputs_check_can_pass_and_fail(tmp_path, monkeypatch):
    encoder = load(write_encoder(tmp_path, chinesebert=True, characters="我喜欢猫"))
    assert check_published_outputs(encoder) is None
    states = hidden_states(encoder, "我喜欢猫")
    monkeypatch.setitem(self_check.PUBLISHED, encoder.architecture, np.hstack([states[:, :3], states[:, -3:]]).round(4))
    assert "passed" in describe_check(check_published_outputs(encoder))
    encoder.params["embeddings"]["fusion"]["glyph"]["embedding"] *= 1.1
    assert "FAILED" in describe_check(check_published_outputs(encoder))


@pytest.fixture
def copy(encoder, tmp_path):
    return shutil.copytree(encoder, tmp_path / "encoder")


def rewrite(folder, change):
    path = folder / "model.safetensors"
    safetensors.numpy.save_file(change(safetensors.numpy.load_file(path)), path)


def test_older_names_no_prefix_and_half_precision_load(encoder, copy):
    def older(name):
        return name.removeprefix("bert.").replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    rewrite(copy, lambda tensors: {older(name): tensor.astype(jax.numpy.bfloat16) for name, tensor in tensors.items()})
    rounded = jax.tree.map(lambda array: array.astype(jax.numpy.bfloat16).astype(np.float32), load(encoder).params)
    jax.tree.map(np.testing.assert_array_equal, load(copy).params, rounded)


NAME = "bert.encoder.layer.0.output.dense.weight"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda tensors: {name: tensor for name, tensor in tensors.items() if name != NAME},
            "output.dense.weight is missing",
        ),
        (lambda tensors: tensors | {NAME: tensors[NAME].T.copy()}, r"has shape \(64, 32\), not \(32, 64\)"),
        (lambda tensors: tensors | {NAME: tensors[NAME] * np.nan}, "finite"),
        (lambda tensors: tensors | {NAME.replace(".0.", ".1."): tensors[NAME]}, "2 encoder layers, not 1"),
        (lambda tensors: tensors | {"bert.embeddings.map_fc.bias": np.zeros(32)}, "is missing"),
    ],
)
def test_a_wrong_tensor_is_an_error(copy, change, message):
    rewrite(copy, change)
    with pytest.raises(MednerError, match=message):
        load(copy)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "vocab.txt"])
def test_a_cut_or_missing_file_is_named(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:12])
    with pytest.raises(MednerError, match=name):
        load(copy)
    (copy / name).unlink()
    with pytest.raises(MednerError, match=name):
        load(copy)


@pytest.mark.parametrize(
    "change",
    [
        {"model_type": "roberta"},
        {"position_embedding_type": "relative_key"},
        {"hidden_act": "x"},
        {"hidden_size": "32"},
    ],
)
def test_an_encoder_that_is_not_bert_is_refused(copy, change):
    (copy / "config.json").write_text(json.dumps(json.loads((copy / "config.json").read_text()) | change))
    with pytest.raises(MednerError, match=r"config\.json"):
        load(copy)
