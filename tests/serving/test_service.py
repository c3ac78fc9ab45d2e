import asyncio
import base64
import http.client
import json
import socket
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from medner_jax import Document
from medner_jax.formats.writers.native import native_record
from medner_jax.serving.batching import Batcher

from support import served, toy_documents

TOKEN = "a-token-for-tests"
JSON = {"Content-Type": "application/json"}
PRIVATE = "张三的隐私"


@pytest.fixture(scope="module")
def address(run):
    limits = ["--max-texts", 40, "--max-queue", 10, "--max-body-bytes", 200_000, "--max-upload-seconds", 3]
    with served(run, "--precision", "float32", "--batch-size", 2, *limits) as (found, log):
        yield found
    assert not any(word in "".join(log) for word in (PRIVATE, "%E5%BC", "Traceback", "secret"))


def ask(address, path, body=None, headers=JSON):
    connection = http.client.HTTPConnection(address.removeprefix("http://"), timeout=60)
    try:
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        answer = response.read()
        return response.status, json.loads(answer) if "json" in response.headers["Content-Type"] else answer.decode()
    finally:
        connection.close()


def as_predicted(documents):
    records = list(map(native_record, documents))
    for entity in (entity for record in records for entity in record["entities"]):
        entity["score"] = pytest.approx(entity["score"], abs=1e-4)
    return records


def test_clients_at_once_each_get_what_predict_gives(address, recognizer):
    texts = [d.text for d in toy_documents(90, 7)] + ["", " ", "😀\ud83d头痛\0", "咳嗽，" * 900]
    groups = [texts[start : start + 3] for start in range(0, len(texts), 3)] + [[]]
    with ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(lambda group: ask(address, "/v1/entities", {"texts": group}), groups))
    assert answers == [(200, {"documents": as_predicted(recognizer.pipe(group))}) for group in groups]


def test_a_dialogue_is_read_together(address):
    turns = [
        {"text": "孩子发烧吗？", "dialogue": 1, "speaker": "医生"},
        "头痛",
        {"text": "没有", "dialogue": 1, "speaker": "患者"},
    ]
    documents = ask(address, "/v1/entities", {"texts": turns})[1]["documents"]
    assert [documents[0]["entities"][0][key] for key in ("text", "status")] == ["发烧", "absent"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (f'{{"texts": ["{PRIVATE}"'.encode(), JSON, 400, "not valid JSON"),
        (f'{{"texts": ["{PRIVATE}"]}}'.encode("gbk"), JSON, 400, "UTF-8"),
        (b"[" * 100_000, JSON, 400, "nested"),
        (b"", JSON, 422, "required"),
        ({"texts": PRIVATE}, JSON, 422, "body.texts: Input should be a valid list"),
        ({"texts": [PRIVATE, None]}, JSON, 422, "body.texts[1]"),
        ({"texts": [{"text": 1}]}, JSON, 422, "body.texts[0].text"),
        ({"texts": [], PRIVATE: 1}, JSON, 422, "Extra"),
        ({"texts": [PRIVATE] * 41}, JSON, 413, "limit is 40"),
        ({"texts": [PRIVATE * 7_000]}, JSON, 413, "200,000 bytes"),
        ([b" " * 70_000] * 3, JSON, 413, "200,000 bytes"),
        ({"texts": [PRIVATE]}, {"Content-Type": "text/plain"}, 415, "application/json"),
        ({"texts": [PRIVATE]}, JSON | {"Host": "rebound.example"}, 403, "Host"),
        (None, JSON, 405, "Not Allowed"),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_a_bad_request_is_told_why_and_the_service_goes_on(address, body, headers, status, cause):
    code, answer = ask(address, "/v1/entities?%E5%BC%A0", body, headers)
    assert code == status and cause in answer["detail"] and PRIVATE not in answer["detail"]
    assert ask(address, "/v1/entities", {"texts": ["头痛"]})[0] == 200


def test_a_full_queue_refuses_and_stalled_clients_lose_their_places(address):
    stalled = [socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) for _ in range(10)]
    for client in stalled:
        client.sendall(b"POST /v1/entities HTTP/1.1\r\nHost: localhost\r\n")
        client.sendall(b"Content-Type: application/json\r\nContent-Length: 9\r\n\r\n{")
    time.sleep(0.5)
    status, answer = ask(address, "/v1/entities", {"texts": ["头痛"]})
    assert status == 503 and "queue is full" in answer["detail"]
    assert ask(address, "/health")[1]["status"] == "UP"
    for client in stalled:
        with client:
            assert b" 408 " in client.recv(100)
    assert ask(address, "/v1/entities", {"texts": ["头痛"]})[0] == 200


def test_openapi_describes_the_answer(address):
    schemas = ask(address, "/openapi.json")[1]["components"]["schemas"]
    [entity] = ask(address, "/v1/entities", {"texts": ["头痛三天了"]})[1]["documents"][0]["entities"]
    assert {*schemas["Entity"]["required"]} <= entity.keys() <= schemas["Entity"]["properties"].keys()
    assert ask(address, "/docs")[0] == 404


CONFIG = """<View><Text name="t" value="$note"/><Labels name="ner" toName="t">
<Label value="症状" predicted_values="symptom"/></Labels></View>"""


def test_the_backend_uses_the_projects_names(address):
    version = ask(address, "/setup", {"schema": CONFIG, "access_token": "secret"})[1]["model_version"]
    tasks = [{"data": {"note": text}} for text in ("😀我头痛，吃了布洛芬", "http://127.0.0.1:9/头痛")]
    first, link = ask(address, "/predict", {"tasks": tasks, "label_config": CONFIG})[1]["results"]
    [region] = first["result"]
    assert (first["model_version"], region["from_name"], region["to_name"]) == (version, "ner", "t")
    assert region["value"] == {"start": 2, "end": 4, "text": "头痛", "labels": ["症状"]}
    assert all(each["value"]["text"] in tasks[1]["data"]["note"] for each in link["result"])
    assert ask(address, "/webhook", {"action": "ANNOTATION_CREATED"})[0] == 200
    for config, cause in (
        (CONFIG.replace('name="t"', 'name="t" valueType="url"'), "never followed"),
        (CONFIG.replace("symptom", "other"), "no Labels"),
        (CONFIG.replace("$note", "$text"), "tasks[0]"),
        (CONFIG[:-3], "not valid XML"),
    ):
        status, answer = ask(address, "/predict", {"tasks": tasks, "label_config": config})
        assert status == 422 and cause in answer["detail"]


def test_the_page_shows_entities_and_keeps_markup_as_text(address, page):
    asked, problems = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.goto(address)
    text = '😀<img src=x onerror="document.title=1">我头痛，没有发烧'
    page.fill("#text", text)
    page.click("#find")
    page.wait_for_selector("#result", state="visible")
    assert page.text_content("#highlighted") == text
    assert page.locator("img").count() == 0 and page.title() == "medner"
    assert {"头痛", "发烧"} <= set(page.locator("mark").all_text_contents())
    cells = page.locator("tbody tr").last.locator("td").all_text_contents()
    assert cells[:4] == ["发烧", "symptom", "absent", "没有"] and 0 < float(cells[-1]) <= 1
    with page.expect_download() as download:
        page.click("#download")
    assert json.loads(download.value.path().read_bytes())["text"] == text
    assert not problems and all(url.startswith((address, f"blob:{address}")) for url in asked)
    page.fill("#text", "痛" * 70_000)
    page.click("#find")
    assert "200,000 bytes" in page.text_content("#message.error") and page.is_hidden("#result")


def test_a_token_is_needed_beyond_loopback_and_a_taken_port_is_named(medner, run, address, monkeypatch):
    monkeypatch.delenv("MEDNER_TOKEN", raising=False)
    for host in ("0.0.0.0", "::", ""):
        assert "a token is needed" in medner("serve", run, "--host", host, fails=True)
    assert "Cannot listen" in medner("serve", run, "--port", address.rpartition(":")[2], fails=True)
    monkeypatch.setenv("MEDNER_TOKEN", " ")
    assert "at least" in medner("serve", run, fails=True)


def test_the_token_opens_the_service_as_bearer_or_password(run):
    def basic(credentials):
        return f"Basic {base64.b64encode(credentials.encode()).decode()}"

    with served(run, "--precision", "float32", "--batch-size", 2, env={"MEDNER_TOKEN": TOKEN}) as (address, log):
        offers = {f"Bearer {TOKEN}": 200, basic(f"any:{TOKEN}"): 200}
        for offer, status in (offers | dict.fromkeys(["", "Bearer é", "Basic !", basic(f"{TOKEN}:")], 401)).items():
            headers = JSON | {"Authorization": offer, "Host": "clinic.example"}
            assert ask(address, "/v1/entities", {"texts": ["头痛"]}, headers)[0] == status
        assert [ask(address, path)[0] for path in ("/", "/openapi.json", "/v1/model", "/health")] == [401] * 3 + [200]
    assert TOKEN not in "".join(log)


def test_batches_are_shared_fair_and_survive_one_failure():
    batches, release = [], threading.Event()

    def read(consultations):
        release.wait()
        batches.append("".join(turns[0].text for turns in consultations))
        if "x" in batches[-1]:
            raise RuntimeError
        return consultations

    batcher = Batcher(
        types.SimpleNamespace(predict_consultations=read, forward=types.SimpleNamespace(tokens_per_call=1))
    )

    async def clients(*requests):
        calls = [asyncio.create_task(batcher(list(map(Document, texts)))) for texts in requests]
        await asyncio.sleep(0.05)
        calls[-1].cancel()
        release.set()
        return await asyncio.gather(*calls, return_exceptions=True)

    with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
        long, short, failing, _ = thread.submit(asyncio.run, clients("abcde", "f", "x", "gone")).result()
    assert batches == ["afx", "a", "f", "x", "bcd", "e"]
    assert ["".join(d.text for d in answer) for answer in (long, short)] == ["abcde", "f"]
    assert isinstance(failing, RuntimeError)
