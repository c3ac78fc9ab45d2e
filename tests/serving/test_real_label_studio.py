"""Against the real program, which needs an environment of its own. `.ci/label-studio` makes one and runs this."""

import contextlib
import json
import os
import socket
import subprocess
import time

import pytest

import medner_jax
from medner_jax import Document

from support import SMALL, flags, marked, served, toy_documents

PROGRAM = os.environ.get("MEDNER_TEST_LABEL_STUDIO")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="MEDNER_TEST_LABEL_STUDIO does not name a label-studio program")

EMAIL, PASSWORD, TOKEN = "reviewer@example.com", "only-for-this-test", "a-token-for-tests"
AWKWARD = "😀孩子𠮷👨‍👩‍👧  我头痛，\r\n<b>没有发烧</b>😷，吃了布洛芬"


@pytest.fixture(scope="module")
def studio(page, tmp_path_factory):
    """Logged in. Gives its address, and a function that calls its API."""
    folder = tmp_path_factory.mktemp("label-studio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    quiet = dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK", "ML_BLOCK_LOCAL_IP"), "false")
    # Adding a backend also registers a webhook, whose loopback address is refused under a setting of its own.
    environment = (
        os.environ
        | quiet
        | {"SSRF_PROTECTION_ENABLED": "false"}
        | dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN", "PYTHONPATH"), "")
    )
    environment |= {"LABEL_STUDIO_BASE_DATA_DIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
    command = [PROGRAM, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--username", EMAIL, "--password", PASSWORD], env=environment, stdout=log, stderr=log
        )
    try:
        for _ in range(400):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(1)
        page.set_default_timeout(45_000)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(f"{address}/user/login/")
        page.fill("#email", EMAIL)
        page.fill("#password", PASSWORD)
        with page.expect_navigation():
            page.press("#password", "Enter")

        def call(path, data=None):
            response = page.request.fetch(f"{address}/api/{path}", method="GET" if data is None else "POST", data=data)
            assert response.ok, response.text()
            return response.json()

        yield address, call
    finally:
        process.terminate()
        process.wait()


def review(page, address, project, task, picture):
    """Opens a task, and submits it as it was proposed. Returns the highlighted words."""
    page.goto(f"{address}/projects/{project}/data?task={task}")
    try:
        page.wait_for_selector(".htx-highlight")
    finally:
        page.screenshot(path=picture)
    shown = page.locator(".htx-highlight").all_text_contents()
    with page.expect_response(lambda response: "/annotations" in response.url and response.request.method == "POST"):
        page.get_by_role("button", name="submit").first.click()
    return shown


def test_proposals_are_reviewed_and_the_export_trains_a_model(studio, page, medner, encoder, tmp_path, monkeypatch):
    (address, call), texts = studio, [AWKWARD, *(document.text for document in toy_documents(20, 3))]
    monkeypatch.chdir(tmp_path)
    medner_jax.write([Document(text, annotated=False) for text in texts], "texts.jsonl")
    (tmp_path / "terms.tsv").write_text("头痛\tsymptom\n发烧\tsymptom\n布洛芬\tdrug\n", encoding="utf-8")
    medner("annotate", "texts.jsonl", "--dictionary", "terms.tsv", "--format", "label-studio", "--out", "tasks.json")
    project = call("projects", {"title": "round", "label_config": (tmp_path / "tasks.xml").read_text()})["id"]
    imported = call(
        f"projects/{project}/import?return_task_ids=true", json.loads((tmp_path / "tasks.json").read_bytes())
    )
    assert (imported["task_count"], imported["prediction_count"]) == (21, 21)
    first, *others = imported["task_ids"]
    assert review(page, address, project, first, "proposals.png") == ["头痛", "发烧", "布洛芬"]
    for task in others[:-1]:
        call(f"tasks/{task}/annotations", {"result": call(f"tasks/{task}")["predictions"][0]["result"]})
    (tmp_path / "export.json").write_text(json.dumps(call(f"projects/{project}/export?download_all_tasks=true")))
    report = json.loads(
        medner("accept", "export.json", "--proposed", "tasks.json", "--data", "train.jsonl", "--json").out
    )
    assert (report["texts_added"], report["share"]) == (20, 1)
    assert json.loads(medner("accept", "export.json", "--json").out)["by_source"]["dictionary"]["unchanged"] >= 3
    [reviewed] = (document for document in medner_jax.read("train.jsonl") if document.text == AWKWARD)
    assert [(e.text, e.status) for e in reviewed.entities] == [
        ("头痛", "present"),
        ("发烧", "absent"),
        ("布洛芬", None),
    ]
    medner("train", "--config", "softmax", "--data", "export.json", "--encoder.name", encoder, *flags(SMALL))
    assert medner_jax.load("runs/softmax-export").labels == ("drug", "symptom")


def test_the_backends_predictions_are_shown_at_their_offsets(studio, page, run, recognizer, tmp_path):
    address, call = studio
    with served(run, "--precision", "float32", "--batch-size", 2, env={"MEDNER_TOKEN": TOKEN}) as (ours, _):
        config = page.request.get(f"{ours}/label-config.xml", headers={"Authorization": f"Bearer {TOKEN}"}).text()
        project = call("projects", {"title": "backend", "label_config": config})["id"]
        [task] = call(f"projects/{project}/import?return_task_ids=true", [{"text": AWKWARD}])["task_ids"]
        login = {"auth_method": "BASIC_AUTH", "basic_auth_user": "any", "basic_auth_pass": TOKEN}
        assert call("ml", {"project": project, "url": ours, "title": "medner", **login})["state"] == "CO"
        shown = review(page, address, project, task, tmp_path / "backend.png")
    assert shown == [entity.text for entity in recognizer(AWKWARD).entities] and {"头痛", "布洛芬"} <= set(shown)


def test_disputes_open_with_the_majoritys_spans(studio, page, medner, tmp_path, monkeypatch):
    address, call = studio
    monkeypatch.chdir(tmp_path)
    for person, line in {"a": "😀[胃|body]痛，[咳嗽|-]", "b": "😀[胃痛|+]，[咳嗽|-]"}.items():
        medner_jax.write([marked(line)], f"{person}.jsonl")
    medner("vote", "a.jsonl", "b.jsonl", "--out", "gold.jsonl")
    project = call("projects", {"title": "disputes", "label_config": (tmp_path / "gold.disputes.xml").read_text()})[
        "id"
    ]
    tasks = json.loads((tmp_path / "gold.disputes.json").read_bytes())
    [task] = call(f"projects/{project}/import?return_task_ids=true", tasks)["task_ids"]
    assert len(call(f"tasks/{task}")["predictions"]) == 3
    assert review(page, address, project, task, "disputes.png") == ["咳嗽"]
