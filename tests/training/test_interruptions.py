"""Real processes, killed, signalled, starved of disk and joined over loopback."""

import json
import os
import random
import shutil
import signal
import socket
import time

import jax
import numpy as np
import pytest

from medner_jax import MednerError
from medner_jax.model.export import read_export
from medner_jax.training.checkpoints import Checkpoints
from medner_jax.training.hosts import cluster_arguments

from support import FIXTURES, finish, json_lines, start

KILLS = int(os.environ.get("MEDNER_TEST_KILLS", 3))
OFTEN = ("--train.checkpoint-seconds", 0)
# No file may pass 50 kB, which a checkpoint's do.
FULL_DISK = ("-c", "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000,) * 2); import medner_jax.__main__")
TWO_DEVICES = {"JAX_NUM_CPU_DEVICES": "2"}


def saved_steps(run):
    return sorted(int(path.name) for path in (run / "checkpoints").glob("*") if path.name.isdecimal())


def wait_for(condition, *processes):
    deadline = time.monotonic() + 300
    while not condition():
        assert all(process.poll() is None for process in processes), [process.communicate() for process in processes]
        assert time.monotonic() < deadline
        time.sleep(0.002)


def results(run):
    return json.loads((run / "results.json").read_bytes())


def assert_same_weights(run, other):
    jax.tree.map(np.testing.assert_array_equal, read_export(run / "model").params, read_export(other / "model").params)


def history(run):
    return [
        (entry["step"], entry.get("loss"), entry.get("dev_f1"))
        for entry in json_lines((run / "metrics.jsonl").read_text())
    ]


def test_kills_at_random_moments_change_no_bit_of_the_result(run, train_command, tmp_path):
    chance, during_a_save, newest = random.Random(0), 0, 0
    for kill in range(KILLS):
        process = start(*train_command, "--out", tmp_path, *OFTEN)
        target = newest + chance.randint(1, max(60 // KILLS - 1, 1))
        wait_for(lambda target=target: max(saved_steps(tmp_path), default=0) >= target, process)
        if kill % 2:
            time.sleep(chance.uniform(0, 0.05))
        else:
            wait_for(lambda: any((tmp_path / "checkpoints").glob("*tmp*")), process)
        process.kill()
        _, log = process.communicate()
        assert not newest or f"Resuming from step {newest}." in log
        during_a_save += any((tmp_path / "checkpoints").glob("*tmp*"))
        newest = saved_steps(tmp_path)[-1]
        assert len(saved_steps(tmp_path)) <= 3
    finish(start(*train_command, "--out", tmp_path))
    assert during_a_save
    assert results(tmp_path)["resumed_from_step"] == newest < results(run)["best_step"]
    assert_same_weights(tmp_path, run)
    assert history(tmp_path) == history(run)


@pytest.fixture(scope="module")
def stopped(train_command, tmp_path_factory):
    """A run stopped by Ctrl-C in the middle of an epoch, and its backup."""
    folder = tmp_path_factory.mktemp("stopped")
    run = folder / "run"
    process = start(*train_command, "--out", run, "--backup", folder / "backup", *OFTEN)
    wait_for(lambda: max(saved_steps(run), default=0) >= 3, process)
    process.send_signal(signal.SIGINT)
    _, log = finish(process, status=130)
    assert f"Stopped at step {saved_steps(run)[-1]}," in log
    assert len(saved_steps(run)) == 2
    return folder


@pytest.fixture
def unfinished(stopped, tmp_path):
    return shutil.copytree(stopped / "run", tmp_path / "run")


def test_a_full_disk_and_a_cut_checkpoint_cost_only_time(run, unfinished, train_command, medner):
    older, newer = saved_steps(unfinished)
    assert "has not finished" in medner("predict", unfinished, "--text", "头痛", fails=True)

    _, log = finish(start(*train_command, "--out", unfinished, *OFTEN, launcher=FULL_DISK), status=1)
    assert "Could not write a checkpoint" in log
    assert f"go on from the checkpoint of step {newer}" in log
    assert sorted(path.name for path in (unfinished / "checkpoints").iterdir()) == sorted(map(str, (older, newer)))

    largest = max(
        (p for p in (unfinished / "checkpoints" / str(newer)).rglob("*") if p.is_file()), key=lambda p: p.stat().st_size
    )
    largest.write_bytes(largest.read_bytes()[:1000])
    _, log = finish(start(*train_command, "--out", unfinished))
    assert f"step {newer} is damaged" in log
    assert results(unfinished)["resumed_from_step"] == older
    assert_same_weights(unfinished, run)


def test_a_lost_run_comes_back_from_the_whole_half_of_its_backup(run, stopped, train_command, tmp_path, medner):
    backup = shutil.copytree(stopped / "backup", tmp_path / "backup")
    newest = max(backup.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    newest.write_bytes(newest.read_bytes()[:-100])
    command = (*train_command, "--backup", backup, "--out")
    assert "another --backup" in medner(*command, tmp_path / "other", "--seed", 1, fails=True)
    finish(start(*command, tmp_path / "second"))
    assert results(tmp_path / "second")["resumed_from_step"] == saved_steps(stopped / "run")[0]
    assert "has finished training" in medner(*command, tmp_path / "third").err
    assert_same_weights(tmp_path / "third", run)
    assert len(list(backup.iterdir())) == 2


@pytest.mark.parametrize("formulation", ["cpu", "accelerator"])
def test_a_run_stored_by_the_first_format_resumes_on_other_devices(tmp_path, formulation):
    """Users hold unfinished runs like this one, from one device. Never regenerate it: migrate it."""
    folder = shutil.copytree(FIXTURES / "run-v1", tmp_path / "stored")
    settings = json.loads((folder / "run" / "config.json").read_bytes())["config"]
    (folder / "mine.py").write_text(f"from medner_jax import Config\nconfig = Config.from_settings({settings!r})")
    stored = saved_steps(folder / "run")[-1]
    finish(
        start(
            "train",
            "--config",
            "mine.py",
            "--out",
            "run",
            "--train.checkpoint-seconds",
            600,
            "--formulation",
            formulation,
            cwd=folder,
            env=TWO_DEVICES,
        )
    )
    found = results(folder / "run")
    assert (found["resumed_from_step"], found["devices"]) == (stored, "2 × cpu")
    assert found["test"]["f1"] > 0.8


def test_a_loss_that_is_not_finite_reaches_no_checkpoint(train_command, tmp_path):
    _, log = finish(start(*train_command, "--out", tmp_path, *OFTEN, "--train.head-rate", 1e30), status=1)
    assert "stopped being finite at step 2" in log
    assert saved_steps(tmp_path) == [1]
    assert not (tmp_path / "model").exists()


def test_a_checkpoint_holds_the_values_at_the_time_of_saving(tmp_path):
    checkpoints, array = Checkpoints(tmp_path), np.arange(2_000_000)
    checkpoints.save(5, {"a": array}, {"step": 5})
    array[:] = 0  # As donation does, while the save goes on.
    checkpoints.close()
    tree, notes = Checkpoints(tmp_path).restore({"a": array})
    assert (tree["a"][-1], notes) == (1_999_999, {"step": 5})


def test_checkpoints_that_cannot_be_read_are_left_where_they_are(unfinished):
    before = saved_steps(unfinished)
    for path in (unfinished / "checkpoints").glob("*/notes/metadata"):
        path.write_text("{")
    with pytest.raises(MednerError, match="No checkpoint"):
        Checkpoints(unfinished / "checkpoints").restore({})
    assert saved_steps(unfinished) == before


def two_hosts(command, folder, **options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    hosts = []
    for index in range(2):
        (folder / f"host{index}").mkdir(exist_ok=True)  # They share no disk.
        cluster = ("--coordinator", address, "--processes", 2, "--process-id", index)
        hosts.append(start(*command, "--out", "run", *cluster, cwd=folder / f"host{index}", **options))
    return hosts


def test_two_hosts_stop_together_resume_and_equal_one_host_with_two_devices(train_command, tmp_path):
    finish(start(*train_command, "--out", tmp_path / "alone", env=TWO_DEVICES))
    run = tmp_path / "host0" / "run"
    leader, follower = two_hosts((*train_command, *OFTEN), tmp_path)
    wait_for(lambda: saved_steps(run), leader, follower)
    follower.terminate()
    logs = [finish(host, status=143)[1] for host in (leader, follower)]
    step = saved_steps(run)[-1]
    assert all(f"Stopped at step {step}," in log for log in logs)

    for host in two_hosts((*train_command, *OFTEN), tmp_path, launcher=FULL_DISK):
        assert "Could not write a checkpoint" in finish(host, status=1)[1]

    (out, log), (other_out, other_log) = [finish(host) for host in two_hosts(train_command, tmp_path)]
    assert "2 × cpu on 2 hosts" in log
    assert "F1" in out
    assert "F1" not in other_out + other_log
    assert not any((tmp_path / "host1").iterdir())
    assert results(run)["resumed_from_step"] == step
    assert results(run)["test"] == results(tmp_path / "alone")["test"]
    assert history(run) == history(tmp_path / "alone")
    assert_same_weights(run, tmp_path / "alone")


def slurm(tasks, nodes, cards):
    return {"SLURM_STEP_NUM_TASKS": tasks, "SLURM_STEP_NUM_NODES": nodes, "CUDA_VISIBLE_DEVICES": cards}


@pytest.mark.parametrize(
    ("environment", "arguments"),
    [
        ({}, None),
        ({"SLURM_NTASKS": "8"}, None),
        (slurm("1", "1", "0,1,2,3"), None),
        (slurm("2", "2", "0,1,2,3"), {"local_device_ids": [0, 1, 2, 3]}),
        (slurm("8", "2", "0,1,2,3"), {}),
        (slurm("8", "2", "3"), {"local_device_ids": [0]}),
        ({"TPU_WORKER_HOSTNAMES": "localhost"}, None),
        ({"TPU_WORKER_HOSTNAMES": "w-0,w-1"}, {}),
        ({"TPU_ML_PLATFORM": "JAX"}, {}),
        ({"TPU_ML_PLATFORM": "JAX", "TPU_SKIP_MDS_QUERY": "1"}, None),
    ],
)
def test_clusters_are_recognised_without_wasting_cards(environment, arguments):
    assert cluster_arguments(environment) == arguments
