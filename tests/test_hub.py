"""Against a Hub on loopback, in a new process each time, since huggingface_hub reads its settings once."""

import shutil
import time

import pytest

from support import hub, hub_environment, python, serving

STAND_IN = "google-bert/bert-base-chinese"
FIND = """
from medner_jax import MednerError, preset
from medner_jax.weights.hub import find_encoder
try:
    files = find_encoder({config}.encoder)
    print("found", files.name, files.weights.name)
except MednerError as error:
    print("error", error)
"""


def find(address, cache, config='preset("ours")'):
    return python(FIND.format(config=config), hub_environment(address, cache))


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_brings_the_stand_in_and_says_so(encoder, tmp_path, status):
    with hub({STAND_IN: encoder}, otherwise=status) as (address, _):
        printed = find(address, tmp_path)
    assert f"found {STAND_IN} model.safetensors" in printed
    assert f"refused ShannonAI/ChineseBERT-base ({status})" in printed


@pytest.mark.parametrize(
    "config", ['preset("paper")', 'preset("ours").override({"encoder.name": "ShannonAI/ChineseBERT-base"})']
)
def test_a_named_encoder_and_the_papers_have_no_stand_in(encoder, tmp_path, config):
    with hub({STAND_IN: encoder}) as (address, asked):
        assert "error The Hub refused" in find(address, tmp_path, config)
    assert not any(STAND_IN in path for path in asked)


@pytest.mark.parametrize(
    "answer", [lambda path: (503, {}, b""), lambda path: time.sleep(3) or (403, {}, b"")], ids=["failing", "silent"]
)
def test_an_unreachable_hub_is_asked_once_and_brings_no_stand_in(tmp_path, answer):
    with serving(answer) as (address, asked):
        printed = find(address, tmp_path)
    assert all(words in printed for words in ("could not be reached", "HF_ENDPOINT", "--encoder.name DIR"))
    assert len([path for path in asked if "resolve" in path]) == 1


def test_pytorch_weights_are_found_and_then_need_no_hub(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "repository")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with hub({"ShannonAI/ChineseBERT-base": folder}) as (address, _):
        assert "found ShannonAI/ChineseBERT-base pytorch_model.bin" in find(address, tmp_path)
    assert "found ShannonAI/ChineseBERT-base pytorch_model.bin" in find(address, tmp_path)


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path):
    with hub({}) as (address, asked):
        assert "no such encoder folder" in find(
            address, tmp_path, 'preset("ours").override({"encoder.name": "./bert"})'
        )
    assert asked == []
