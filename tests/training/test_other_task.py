"""The loop must train a task that has nothing to do with tagging."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import optax

from medner_jax import Config
from medner_jax.training.folder import RunFolder
from medner_jax.training.loop import Loop
from medner_jax.training.step import Batch
from medner_jax.training.task import Task

DEVICES = 2
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(64, 3)).astype(np.float32)
Y = (X @ [2, -1, 0.5] + RANDOM.normal(0, 0.1, 64)).astype(np.float32)


class AllPoints:
    steps, steps_per_epoch = 200, 10

    def __call__(self, step):
        parts = (X.reshape(DEVICES, 1, -1, 3), Y.reshape(DEVICES, 1, -1))
        return Batch(parts, np.full(DEVICES, len(X), np.float32), np.zeros(DEVICES, bool)), len(X)


def fit_line(path, dev_metric):
    config = Config().override({"train.epochs": 20, "train.patience": 3, "train.warmup": 0.0})
    task = Task(
        title="least squares",
        loss=lambda params, part, key: jnp.sum((part[0] @ params["weights"] - part[1]) ** 2),
        batches=AllPoints(),
        optimizer=optax.sgd(0.05, momentum=0.5),
        dev_metric=dev_metric,
    )
    folder, first = RunFolder(path), {"weights": np.zeros(3, np.float32)}
    folder.checkpoints.mkdir()
    loop = Loop(task, config, folder, jax.devices()[:DEVICES])
    return loop.run(lambda: first, first)["weights"], loop.progress


def test_the_loop_finds_the_least_squares_line(tmp_path):
    weights, _ = fit_line(tmp_path, lambda params: {"fit": -float(np.mean((X @ np.array(params["weights"]) - Y) ** 2))})
    np.testing.assert_allclose(weights, np.linalg.lstsq(X, Y, rcond=None)[0], atol=1e-3)
    assert any("dev_fit" in json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines())


def test_early_stopping_works_for_scores_below_zero(tmp_path):
    scores = iter([-3.0, -1.0, -2.0, -2.0, -2.0, 5.0])
    _, progress = fit_line(tmp_path, lambda _: {"fit": next(scores)})
    assert (progress.best_step, progress.step) == (20, 50)
