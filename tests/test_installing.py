"""The package as pip installs it, used from outside the checkout."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT, SMALL, finish, flags, json_lines, start


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_predicts(source, encoder, tmp_path):
    clone, site, pip = tmp_path / "clone", tmp_path / "site", (sys.executable, "-m", "pip")
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "runs", "tests", "venv", "__pycache__"))
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", "--no-build-isolation", clone, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All"],
        ):
            call("git", *words, cwd=clone)
        requirement = f"git+{clone.as_uri()}"
    call(*pip, "install", "--no-deps", "--no-build-isolation", "--target", site, requirement, cwd=tmp_path)
    shutil.rmtree(clone)
    assert (site / "medner_jax/configs/ours.py").is_file()
    assert not (site / "configs").exists()

    env = {"PYTHONPATH": str(site)} | ({"XLA_FLAGS": ""} if source == "wheel" else {})  # Compiled as for a user.
    installed = {"launcher": (site / "bin" / "medner",), "env": env, "cwd": tmp_path}
    out, _ = finish(start("train", "--config", "ours", "--encoder.name", encoder, *flags(SMALL), **installed))
    assert "This model is a demonstration" in out
    out, _ = finish(start("predict", "runs/ours-sample", "--text", "孩子发烧了", **installed))
    assert "发烧" in [entity["text"] for entity in json_lines(out)[0]["entities"]]
