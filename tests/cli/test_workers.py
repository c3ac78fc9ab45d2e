"""`predict --workers`, with real processes."""

import os
import signal
import time
from pathlib import Path

import pytest

import medner_jax

from support import finish, json_lines, start, toy_documents

SMALL_BLOCKS = ("--precision", "float32", "--batch-size", 2)


def without_scores(records):
    scores = [entity.pop("score", 1) for record in records for entity in record["entities"]]
    return records, scores


def test_workers_give_what_one_process_does(run, tmp_path):
    """With dialogues that interleave, and a dictionary that draws a remark."""
    texts = [document.text for document in toy_documents(600, 0, (3, 20))]
    rows = [f"{n},{n // 6 * 2 + n % 2},{'患患医'[n % 3]},没有{text}" for n, text in enumerate(texts)]
    (tmp_path / "in.csv").write_text("\n".join(["id,talk,who,text", *rows]), encoding="utf-8")
    (tmp_path / "terms.tsv").write_text("没有\tcue\n", encoding="utf-8")
    command = ["predict", run, tmp_path / "in.csv", "--dictionary", tmp_path / "terms.tsv", *SMALL_BLOCKS]
    command += ["--dialogue-column", "talk", "--speaker-column", "who"]
    (alone, _), (shared, notes) = (finish(start(*command, "--workers", count)) for count in (1, 2))
    (expected, expected_scores), (found, scores) = (without_scores(json_lines(out)) for out in (alone, shared))
    assert [record["id"] for record in found] == list(map(str, range(600)))
    assert found == expected and scores == pytest.approx(expected_scores, abs=1e-4)
    assert {"absent", "present"} <= {entity.get("status") for record in found for entity in record["entities"]}
    assert "leaked" not in notes
    assert notes.count("types that the model lacks") == 1


def workers_of(process):
    children = "".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
    return [int(pid) for pid in children.split() if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.skipif(not list(Path("/proc/self/task").glob("*/children")), reason="finds the workers through /proc")
def test_a_job_goes_on_after_a_worker_or_the_parent_is_stopped_and_no_worker_stays(run, tmp_path):
    texts = [f"{number}，{document.text}" for number, document in enumerate(toy_documents(500, 0) * 24)]
    (tmp_path / "in.txt").write_text("\n".join(texts), encoding="utf-8")
    command = ("predict", run, tmp_path / "in.txt", "--out", tmp_path / "out.jsonl", *SMALL_BLOCKS)

    def stored():
        return sum(path.stat().st_size for path in tmp_path.glob("out.jsonl.partial/rows-*"))

    for stop, status, message in [
        (lambda process, workers: os.kill(workers[0], signal.SIGKILL), 1, "A worker was stopped"),
        (lambda process, workers: os.killpg(process.pid, signal.SIGINT), 130, "Interrupted"),
        (lambda process, workers: process.kill(), -signal.SIGKILL, "Going on after"),
    ]:
        before, process = stored(), start(*command, "--workers", 2, start_new_session=True)
        while stored() < before + 50_000:
            assert process.poll() is None, process.communicate()
            time.sleep(0.005)
        workers = workers_of(process)
        stop(process, workers)
        assert len(workers) == 2 and message in finish(process, status=status)[1]
        deadline = time.monotonic() + 60
        while any(map(is_running, workers)):
            assert time.monotonic() < deadline
    assert "Going on after" in finish(start(*command))[1]
    assert [document.text for document in medner_jax.read(tmp_path / "out.jsonl")] == texts


def test_too_many_workers_are_refused(predict):
    assert "at most 64" in predict("--text", "头痛", "--workers", 1000, fails=True)
