"""Commands must not lose users' data, leave it lying about, or keep a result that no longer holds."""

import asyncio
import dataclasses
import itertools
import signal
import time

import pytest

import medner_jax
from medner_jax import Document, Entity, MednerError
from medner_jax.evaluation.calibration import Calibration
from medner_jax.inference import jobs
from medner_jax.inference.building import build_recognizer
from medner_jax.model.export import read_export
from medner_jax.serving.guard import Guard
from medner_jax.serving.limits import Limits

from support import FIXTURES, finish, json_lines, start

V1 = FIXTURES / "export-v1"


def labelled(prefix, count):
    return [Document(f"头痛{prefix}{number}", (Entity(0, 2, "symptom", "头痛"),)) for number in range(count)]


def test_batches_that_are_accepted_at_once_all_arrive(tmp_path):
    medner_jax.write(labelled("old", 5_000), tmp_path / "data.jsonl")
    for name in "abc":
        medner_jax.write(labelled(name, 10), tmp_path / f"{name}.jsonl")
    for process in [start("accept", tmp_path / f"{name}.jsonl", "--data", tmp_path / "data.jsonl") for name in "abc"]:
        finish(process)
    assert len(medner_jax.read(tmp_path / "data.jsonl")) == 5_030


def test_a_half_written_file_is_private_and_sigterm_removes_it(tmp_path):
    medner_jax.write(labelled("a", 20_000), tmp_path / "in.jsonl")
    process = start("convert", tmp_path / "in.jsonl", tmp_path / "out.xlsx")
    while not (scratch := list(tmp_path.glob(".out*.tmp"))):
        assert process.poll() is None
        time.sleep(0.002)
    assert scratch[0].stat().st_mode & 0o077 == 0
    time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    finish(process, status=143)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_an_output_is_as_private_as_its_input(medner, tmp_path):
    medner_jax.write(labelled("a", 1), tmp_path / "in.jsonl")
    usual = (tmp_path / "in.jsonl").stat().st_mode & 0o777
    for mode in (0o600, usual):
        (tmp_path / "in.jsonl").chmod(mode)
        medner("convert", tmp_path / "in.jsonl", tmp_path / f"{mode}.csv", "--overwrite")
        assert (tmp_path / f"{mode}.csv").stat().st_mode & 0o777 == mode


def test_resuming_forgets_a_status_that_a_removed_reply_gave(predict, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    rows = ["dialogue,speaker,text", "0,患者,孩子头痛", "1,医生,孩子发烧吗？", "1,患者,没有", "2,患者,孩子咳嗽"]
    source, out = tmp_path / "in.csv", tmp_path / "out.jsonl"
    source.write_text("\n".join(rows), encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_publish", interrupt)
        predict(source, "--out", out, fails=True)
    assert '"absent"' in next(tmp_path.glob("*.partial/rows-*")).read_text(encoding="utf-8")
    source.write_text("\n".join(rows[:3] + rows[4:]), encoding="utf-8")
    assert "Going on after 1 row " in predict(source, "--out", out).err
    assert json_lines(out.read_text(encoding="utf-8"))[1]["entities"][0]["status"] == "uncertain"


def test_a_minimum_score_that_the_model_cannot_reach_is_refused():
    model = dataclasses.replace(read_export(V1), calibration=Calibration(0.3, -0.2))
    with pytest.raises(MednerError, match=r"never pass 0\.866"):
        build_recognizer(model, min_score=0.9)


def test_annotate_keeps_what_the_model_doubts_unless_it_is_asked_not_to():
    model, text = read_export(V1), json_lines((FIXTURES / "export-v1.expected.jsonl").read_text("utf-8"))[0]["text"]
    model = dataclasses.replace(model, calibration=Calibration(0.3, -0.2))
    strict = build_recognizer(dataclasses.replace(model, config=model.config.override({"model.min_score": 0.9})))
    assert medner_jax.annotate([text], model=strict)[0].entities and not strict(text).entities


def test_pipe_refuses_a_mapping():
    with pytest.raises(MednerError, match="its values"):
        medner_jax.load(V1).pipe({"id": "头痛"})


def test_running_out_of_memory_is_one_message(medner, monkeypatch):
    monkeypatch.setattr("medner_jax.formats.read_all", lambda *_: bytearray(2**60))
    assert "Out of memory" in medner("convert", FIXTURES / "texts.jsonl", "-", fails=True)


def test_a_request_that_a_stopping_server_cancels_gets_a_json_503():
    sent = []

    async def send(message):
        sent.append(message)

    async def stop():
        guard = Guard(lambda *_: asyncio.sleep(60), None, Limits())
        request = asyncio.create_task(guard({"type": "http", "method": "GET", "path": "/", "headers": []}, None, send))
        await asyncio.sleep(0)
        request.cancel()  # As uvicorn does when its time for finishing is over.
        await request

    asyncio.run(stop())
    assert sent[0]["status"] == 503 and (b"content-type", b"application/json") in sent[0]["headers"]


def test_a_chat_log_whose_dialogues_overlap_resumes_in_order(predict, tmp_path, monkeypatch):
    count = 20
    turns = [f"{n},医生,孩子发烧吗？" for n in range(count)] + [
        f"{n},患者,{'没有' if n % 2 else '有'}，还咳嗽" for n in range(count)
    ]
    source, out = tmp_path / "log.csv", tmp_path / "out.jsonl"
    source.write_text("\n".join(["dialogue,speaker,text", *turns]), encoding="utf-8")
    whole = jobs.predicted_lines

    def interrupted(*arguments):
        yield from itertools.islice(whole(*arguments), 7)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(jobs, "predicted_lines", interrupted)
        predict(source, "--out", out, fails=True)
    assert "Going on after 6 rows" in predict(source, "--out", out).err
    rows = json_lines(out.read_text(encoding="utf-8"))
    assert [",".join([row["dialogue"], row["speaker"], row["text"]]) for row in rows] == turns
    assert [row["entities"][0]["status"] for row in rows[:8]] == ["present", "absent"] * 4
