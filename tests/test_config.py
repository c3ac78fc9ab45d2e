import importlib.metadata
import json
import os
import time
from types import SimpleNamespace

import jax.numpy as jnp
import pytest

from medner_jax import Config, Document, Entity, MednerError, preset, progress
from medner_jax.runtime import compiler
from medner_jax.runtime.compiler import choose_formulation, compiler_options
from medner_jax.runtime.memory import explaining_memory

from support import ROOT, finish, python, start


def test_paper_has_the_papers_settings():
    paper = preset(ROOT / "configs" / "paper.py")
    train = paper.train
    assert (paper.model.max_length, train.batch_size, train.epochs, train.min_steps, train.patience) == (
        256,
        1,
        20,
        0,
        0,
    )
    assert {train.encoder_rate, train.head_rate, train.transition_rate} == {2e-5}
    assert (train.warmup, train.weight_decay, paper.encoder.dropout, paper.model.dropout) == (0.02, 0.01, 0.2, 0.2)
    assert (paper.name, paper.encoder.name, paper.encoder.stand_in) == ("paper", "ShannonAI/ChineseBERT-base", None)


def test_a_setting_may_be_spelt_as_its_flag():
    assert preset("ours").override({"--train.batch-size": 3}).train.batch_size == 3


def test_a_backend_that_cannot_start_is_explained():
    assert "JAX could not start" in finish(start("train", env={"JAX_PLATFORMS": "absent"}), status=1)[1]


def test_settings_survive_json():
    assert Config.from_settings(json.loads(json.dumps(preset("ours").settings()))) == preset("ours")


@pytest.mark.parametrize(
    "settings",
    [
        {"train.epoch": 3},
        {"train.epochs": 0},
        {"train.epochs": "3"},
        {"model.decoder": "mcrf"},
        {"model.dropout": 1.0},
        {"train.head_rate": float("nan")},
        {"read.encoding": "utf-9"},
    ],
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(MednerError, match=next(iter(settings))):
        preset("ours").override(settings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from medner_jax import *\nconfig = Config(train=TrainConfig(epoch=1))", r"mine\.py:2: .*'epoch'"),
        ("x = 1", "must set `config`"),
        ("(", "line 1"),
    ],
)
def test_a_wrong_config_file_is_explained(tmp_path, content, message):
    (tmp_path / "mine.py").write_text(content)
    with pytest.raises(MednerError, match=message):
        preset(tmp_path / "mine.py")


def test_a_document_cannot_hold_a_shifted_entity():
    with pytest.raises(MednerError, match="1-3"):
        Document("头痛三天", (Entity(1, 3, "symptom", "头痛"),))


@pytest.mark.parametrize(
    ("platform", "capability", "dtype"),
    [
        ("gpu", "7.5", jnp.float32),
        ("gpu", "9.0", jnp.bfloat16),
        ("gpu", "12.0", jnp.bfloat16),
        ("tpu", "", jnp.bfloat16),
    ],
)
def test_bfloat16_is_chosen_where_the_card_has_it(platform, capability, dtype):
    device = SimpleNamespace(platform=platform, compute_capability=capability)
    usual, exact = (choose_formulation(precision, "auto", device) for precision in ("auto", "float32"))
    assert (usual.dtype, exact.dtype, usual.for_accelerator) == (dtype, jnp.float32, True)
    assert (usual.has_cudnn_attention, exact.has_cudnn_attention) == (capability in ("9.0", "12.0"), False)
    assert choose_formulation("bfloat16", "auto", device).has_cudnn_attention == usual.has_cudnn_attention


def test_a_compiler_option_that_the_user_has_set_is_left_alone(monkeypatch):
    device = SimpleNamespace(platform="gpu", compute_capability="9.0")
    form = choose_formulation("auto", "auto", device)
    assert compiler_options(form, device)["xla_gpu_autotune_level"] == 0
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_autotune_level=4")
    assert "xla_gpu_autotune_level" not in compiler_options(form, device)


def test_several_hosts_get_the_gpus_options_as_flags_that_xla_accepts(monkeypatch):
    monkeypatch.setattr(compiler, "has_nvidia_card", lambda: True)
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_autotune_level=4")
    compiler.set_gpu_options_for_process()
    flags = os.environ["XLA_FLAGS"].split()
    assert "--xla_gpu_enable_triton_gemm=false" in flags and "--xla_gpu_autotune_level=0" not in flags
    assert python("import jax; print(jax.jit(abs)(-1))").strip() == "1"


def test_only_a_long_wait_is_explained(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_NOTICEABLE_SECONDS", 0.2)
    with progress.saying_if_slow("Quick."):
        pass
    said, deadline = "", time.monotonic() + 60
    with progress.saying_if_slow("Slow."):
        while "\n" not in said and time.monotonic() < deadline:
            said += capsys.readouterr().err
    assert said == "Slow.\n"


def test_a_real_allocation_failure_is_explained():
    with pytest.raises(MednerError, match=r"Out of memory\. Use less"), explaining_memory("Use less."):
        jnp.ones(2**50).block_until_ready()


def test_an_unseen_nvidia_card_stops_training_unless_the_cpu_was_asked_for(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: NVIDIA T4'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("JAX_PLATFORMS")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    command = ("train", "--encoder.name", "./absent", "--out", tmp_path / "run")
    _, message = finish(start(*command), status=1)
    if "no such encoder" in message and importlib.metadata.entry_points(group="jax_plugins"):
        pytest.skip("JAX sees a real accelerator here")
    assert 'pip install "jax[cuda12]"' in message
    assert "no such encoder" in finish(start(*command, "--device", "cpu"), status=1)[1]
    assert not (tmp_path / "run").exists()
