"""The prompting baseline, against a scripted endpoint and a real small model, both on loopback."""

import contextlib
import csv
import http.server
import json
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import pytest

import medner_jax
from medner_jax import MednerError
from medner_jax.evaluation.scores import sum_counts
from medner_jax.experiments.prompting import Endpoint, align_mentions, measure_prompting

from support import marked, skip_unless_on_hub

LABELS = ["SYM", "DRU"]
GOLD = [marked(line) for line in ("[頭痛|SYM]又[头痛|SYM]，吃[布洛芬|DRU]", "[咳嗽|SYM]", "[恶心|SYM]", "[发烧|SYM]")]


@contextlib.contextmanager
def scripted(answer, finish_reason="stop"):
    """`answer(text)` gives a reply, or an HTTP status."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path, self.headers, body))
            reply = answer(body["messages"][-1]["content"])
            content = json.dumps(
                {"choices": [{"message": {"role": "assistant", "content": reply}, "finish_reason": finish_reason}]}
            ).encode()
            with contextlib.suppress(ConnectionError):
                self.send_response(reply if isinstance(reply, int) else 200)
                for header in (
                    ("Content-Type", "application/json"),
                    ("Content-Length", len(content)),
                    ("Location", "/elsewhere"),
                ):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", requests
        server.shutdown()


def test_failures_and_inventions_count_and_only_good_replies_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-endpoint")
    monkeypatch.setenv("OPENAI_ORG_ID", "nor-this")
    listed = [{"text": "头痛", "type": "sym"}, {"text": "布洛芬", "type": "药物"}, {"text": "肺炎", "type": "SYM"}]
    replies = {GOLD[0].text: f"好的：```json\n{json.dumps(listed)}\n```", "咳嗽": "抱歉", "恶心": 307, "发烧": "[]"}
    with scripted(replies.get) as (url, requests), scripted(lambda _: 500) as (proxy, _):
        for name, value in {"http_proxy": proxy, "HTTP_PROXY": proxy, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        found = measure_prompting(GOLD, LABELS, Endpoint(url, "small", 77), tmp_path)
        assert sum_counts(found.units) == (3, 4, 6)
        assert found.notes == {"failed requests": 1, "unreadable replies": 1, "invented mentions": 1}
        assert {(path, body["max_tokens"], body["temperature"]) for path, _, body in requests} == {
            ("/v1/chat/completions", 77, 0)
        }
        assert not any("not-for" in str(headers) or "nor-this" in str(headers) for _, headers, _ in requests)
        requests.clear()
        replies |= dict.fromkeys(("咳嗽", "恶心"), '[{"text": "咳嗽", "type": "SYM"}]')
        assert sum_counts(measure_prompting(GOLD, LABELS, Endpoint(url, "small"), tmp_path).units) == (4, 6, 6)
        assert [body["messages"][-1]["content"] for _, _, body in requests] == ["咳嗽", "恶心"]
    assert all(path.read_text(encoding="utf-8").isascii() for path in tmp_path.iterdir())


def test_an_endpoint_that_never_answers_in_time_is_an_error_not_a_score(tmp_path):
    with scripted(lambda _: time.sleep(0.5) or "[]") as (url, _), pytest.raises(MednerError, match="APITimeoutError"):
        measure_prompting(GOLD[:1], LABELS, Endpoint(url, "small", seconds=0.05), tmp_path)


@pytest.mark.parametrize(
    "reply", ["", "[", "[1]", '[{"text": "头"}]', '[{"text": 1, "type": "SYM"}]', "[" * 100_000 + "]"], ids=range(6)
)
def test_a_reply_of_another_shape_is_unreadable(reply):
    assert align_mentions("头痛", reply, LABELS) is None


def test_five_types_are_scored_against_their_own_gold(medner, tmp_path):
    gold = [marked(f"{n}[头痛|symptom]吃[布洛芬|drug]") for n in range(10)]
    medner_jax.write(gold, tmp_path / "data.jsonl")
    command = ["experiment", "fusion", "--data", tmp_path / "data.jsonl", "--out", tmp_path / "out", "--llm-model", "m"]
    with scripted(lambda _: '[{"text": "头痛", "type": "symptom"}]') as (url, _):
        log = medner(*command, "--llm-url", url, "--only", "prompting-all", "prompting-five").err
    assert f"0 training runs (0 finished), and up to 4 requests to {url}" in log
    rows = csv.DictReader((tmp_path / "out/fusion-part/results.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["P"], row["R"]) for row in rows] == [("100.0", "50.0"), ("100.0", "100.0")]


def test_a_real_small_model(tmp_path, monkeypatch):
    """It is too small to follow the real prompt. So it is asked to repeat a text that holds the answer."""
    pytest.importorskip("accelerate", reason="`transformers serve` needs the peers extra")
    from huggingface_hub import snapshot_download

    skip_unless_on_hub(name := "HuggingFaceTB/SmolLM2-135M-Instruct")
    model = snapshot_download(name, allow_patterns=["*.json", "model.safetensors"])
    monkeypatch.setattr("medner_jax.experiments.prompting.prompt_for", lambda _: "Repeat the user's words.")
    text = 'The answer is [{"text": "headache", "type": "SYM"}].'
    gold = [medner_jax.Document(text, (medner_jax.Entity(25, 33, "SYM", "headache"),))]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = ["-m", "transformers.cli.transformers", "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([sys.executable, *serve, "--device", "cpu"]) as server:
        try:
            for _ in range(240):
                assert server.poll() is None
                with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            found = measure_prompting(gold, LABELS, Endpoint(f"http://127.0.0.1:{port}/v1", model, 48), tmp_path)
        finally:
            server.kill()
    assert (found.notes["failed requests"], found.notes["unreadable replies"]) == (0, 0)
    assert sum_counts(found.units) == (1, 1, 1)


@pytest.mark.parametrize(
    ("reply", "reason"), [("<think>也许是 []，再想想", "stop"), ("先想一下，空的话是 []，不过", "length")]
)
def test_a_reply_that_was_cut_off_is_neither_scored_nor_kept(tmp_path, reply, reason):
    with scripted(lambda _: reply, finish_reason=reason) as (url, _):
        found = measure_prompting(GOLD[:1], LABELS, Endpoint(url, "small"), tmp_path)
    assert found.notes["unreadable replies"] == 1 and not any(tmp_path.iterdir())
