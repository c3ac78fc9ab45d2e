"""What only a GPU or TPU can show. The suite itself keeps to the CPU, so these run the real command apart.

MEDNER_TEST_PLATFORM=cuda pytest tests/test_accelerator.py -n0
"""

import json
import os

import pytest

from support import finish, json_lines, start

PLATFORM = os.environ.get("MEDNER_TEST_PLATFORM")
pytestmark = pytest.mark.skipif(not PLATFORM, reason="set MEDNER_TEST_PLATFORM to cuda or tpu to run these")


def predictions(run, path, platform, precision, *options):
    out, _ = finish(start("predict", run, path, "--precision", precision, *options, env={"JAX_PLATFORMS": platform}))
    return {
        (n, e["start"], e["end"], e["label"]): e["score"] for n, r in enumerate(json_lines(out)) for e in r["entities"]
    }


@pytest.mark.parametrize("options", [(), ("--workers", 2, "--batch-size", 4096)])
def test_it_finds_what_the_cpu_does(run, toy_data, options):
    """So many rows take the CRF's scan, and the usual number its chunks."""
    expected = predictions(run, toy_data / "train.jsonl", "cpu", "float32")
    assert predictions(run, toy_data / "train.jsonl", PLATFORM, "float32", *options) == pytest.approx(
        expected, abs=1e-4
    )
    rounded = predictions(run, toy_data / "train.jsonl", PLATFORM, "bfloat16", *options)
    assert len(rounded.keys() ^ expected.keys()) <= 0.005 * len(expected)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_trains(train_command, tmp_path, precision):
    finish(start(*train_command, "--out", tmp_path, "--precision", precision, env={"JAX_PLATFORMS": PLATFORM}))
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert (results["precision"], "cpu" in results["devices"]) == (precision, PLATFORM == "cpu")
    assert results["test"]["f1"] > 0.95
