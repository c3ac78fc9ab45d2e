"""Helpers that several test files share."""

import contextlib
import hashlib
import http.server
import json
import os
import re
import subprocess
import sys
import threading
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import strategies as st

from medner_jax import Document, Entity, preset
from medner_jax.corpora.demonstration import sample_splits
from medner_jax.records.review import is_unreviewed

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public corpora in ../shared are not here")

SMALL = {
    "model.max_length": 32,
    "model.factors": 2,
    "model.deep_widths": (16,),
    "train.encoder_rate": 1e-2,
    "train.head_rate": 1e-2,
    "train.batch_size": 8,
    "train.epochs": 4,
    "precision": "float32",
}
STUDENT = {
    "model.max_length": 32,
    "encoder.width": 24,
    "encoder.dilations": (1, 2),
    "train.encoder_rate": 2e-2,
    "train.batch_size": 16,
    "train.epochs": 4,
    "precision": "float32",
}
TERMS = {
    "symptom": ["头痛", "发烧", "咳嗽", "恶心"],
    "drug": ["布洛芬", "阿莫西林"],
    "disease": ["高血压", "肺炎", "癣"],
}
FILLERS = ["我", "孩子", "有点", "医生说", "吃了", "三天了", "，", "。", "怎么办", "还是"]


def small_config(encoder, **settings):
    return preset("ours").override({"encoder.name": encoder, **SMALL, **settings})


def flags(settings):
    words = []
    for key, value in settings.items():
        words += [f"--{key}", *map(str, value if isinstance(value, tuple) else [value])]
    return words


def toy_documents(count, seed, parts=(3, 12), terms=TERMS):
    """Texts that a tiny model can learn in seconds."""
    random = np.random.default_rng(seed)
    documents = []
    for _ in range(count):
        text, entities = "", []
        for _ in range(random.integers(*parts)):
            if random.random() < 0.4:
                label = str(random.choice(list(terms)))
                term = str(random.choice(terms[label]))
                entities.append(Entity(len(text), len(text) + len(term), label, term))
                text += term
            else:
                text += str(random.choice(FILLERS))
        documents.append(Document(text, tuple(entities)))
    return documents


def write_encoder(folder, *, chinesebert=False, width=32, layers=1, characters=None):
    """A random checkpoint under the published tensor names, which are spelt out here independently."""
    if characters is None:
        characters = "".join(d.text for d in sample_splits()["train"].documents + toy_documents(50, 0))
    tokens = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", *sorted(set(characters.lower()) - {" "})]
    tables = {"word": len(tokens), "position": 512, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (rows, width) for name, rows in tables.items()}
    dense, norms = {}, ["embeddings.LayerNorm"]
    if chinesebert:
        shapes["embeddings.pinyin_embeddings.embedding.weight"] = (32, 128)
        shapes["embeddings.glyph_embeddings.embedding.weight"] = (len(tokens), 1728)
        dense["embeddings.pinyin_embeddings.conv"] = (width, 128, 2)
        dense |= {"embeddings.glyph_map": (width, 1728), "embeddings.map_fc": (width, 3 * width)}
    for layer in (f"encoder.layer.{index}" for index in range(layers)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            dense[f"{layer}.attention.{name}"] = (width, width)
        dense |= {f"{layer}.intermediate.dense": (2 * width, width), f"{layer}.output.dense": (width, 2 * width)}
        norms += [f"{layer}.attention.output.LayerNorm", f"{layer}.output.LayerNorm"]
    for name, shape in (dense | dict.fromkeys(norms, (width,))).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    tensors = {
        f"bert.{name}": (random.normal(name.endswith("LayerNorm.weight"), 0.3 if "word" in name else 0.05, shape))
        for name, shape in shapes.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file({k: v.astype(np.float32) for k, v in tensors.items()}, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    sizes = {"vocab_size": len(tokens), "hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps({"model_type": "bert", "intermediate_size": 2 * width, **sizes}))
    return folder


def spans(document):
    return [(entity.start, entity.end, entity.label) for entity in document.entities]


def plain(documents):
    return [(document.text, spans(document)) for document in documents]


def awaiting_review(documents):
    return list(map(is_unreviewed, documents))


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


@st.composite
def documents(draw, alphabet, *, flat=False, min_size=0, labels=("sym", "药物", "PER.NAM", "a-b_c")):
    text = "".join(draw(st.lists(st.sampled_from(alphabet), min_size=min_size, max_size=14)))
    offsets = st.integers(0, len(text))
    found = {}
    for first, second, label in draw(st.lists(st.tuples(offsets, offsets, st.sampled_from(labels)), max_size=5)):
        start, end = sorted((first, second))
        if start < end and not (flat and any(start < e and s < end for s, e, _ in found)):
            found[start, end, label] = Entity(start, end, label, text[start:end])
    return Document(text, tuple(found.values()))


def start(*arguments, env=None, launcher=("-m", "medner_jax"), **options):
    """The real command, in a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options}
    command = [sys.executable, *launcher, *map(str, arguments)]
    return subprocess.Popen(command, env={**os.environ, **(env or {})}, **options)


def finish(process, *, status=0, stdin=None):
    try:
        out, err = process.communicate(stdin, timeout=400)
    finally:
        process.kill()
    assert process.returncode == status, err
    assert "Traceback" not in err, err
    return out, err


def python(code, env=None):
    done = subprocess.run(
        [sys.executable, "-c", code], env={**os.environ, **(env or {})}, capture_output=True, text=True, timeout=300
    )
    return done.stdout + done.stderr


@contextlib.contextmanager
def serving(answer):
    """A server on loopback. `answer(path)` gives (status, headers, body). Yields its address and the paths asked."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            status, headers, body = answer(urllib.parse.unquote(self.path.partition("?")[0]))
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}", asked
    finally:
        server.shutdown()
        server.server_close()


@contextlib.contextmanager
def served(model, *options, env=None):
    """The real `medner serve`. Yields its address, and a list that holds its output once it has stopped."""
    process, log = start("serve", model, "--port", 0, *options, env=env), []
    try:
        for line in process.stderr:
            log.append(line)
            if line.startswith("Serving on"):
                break
        assert process.poll() is None, log
        yield re.search(r"http://\S+(?=/)", log[-1])[0], log
    finally:
        process.terminate()
        log += process.communicate(timeout=30)


def hub(repositories, *, otherwise=403):
    """Answers as the Hugging Face Hub does, for {"owner/name": folder}."""
    commit = "a" * 40

    def answer(path):
        for name, folder in repositories.items():
            files = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
            listing = [
                {"type": "file", "path": p, "size": len(b), "oid": hashlib.sha1(b).hexdigest()}
                for p, b in files.items()
            ]
            if path.startswith("/api/") and f"/{name}/tree/" in path:
                inside = path.partition("/tree/")[2].partition("/")[2]
                return 200, {}, json.dumps([entry for entry in listing if entry["path"].startswith(inside)]).encode()
            if path.startswith("/api/") and f"/{name}" in path:
                siblings = [{"rfilename": file} for file in files]
                return 200, {}, json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
            if f"/{name}/resolve/" in path:
                body = files.get(path.partition("/resolve/")[2].partition("/")[2])
                if body is None:
                    return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
                return 200, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}, body
        return otherwise, {}, b""

    return serving(answer)


def skip_unless_on_hub(name):
    """Asks the Hub without any of our code, so that a fault of ours cannot turn into a skip."""
    endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    try:
        urllib.request.urlopen(f"{endpoint}/{name}/resolve/main/config.json", timeout=10).close()
    except OSError as error:
        pytest.skip(f"the Hub does not serve {name} here: {error}")


def hub_environment(address, cache):
    return {
        "HF_ENDPOINT": address,
        "HF_HOME": str(cache),
        "HF_HUB_CACHE": str(cache / "hub"),
        "HF_HUB_ETAG_TIMEOUT": "2",
        "HF_HUB_OFFLINE": "0",
    }


_STATUS_SIGNS = {"+": "present", "-": "absent", "?": "uncertain"}


def marked(line, **options):
    """From `没有[发烧|-]`, or `[药|drug]`. After a status may come other, general, past and d=三天."""
    text, entities = "", []
    for index, part in enumerate(re.split(r"\[([^\[\]|]+\|[^\]]*)\]", line)):
        if index % 2:
            part, (sign, *flags) = part.split("|")[0], part.split("|")[1].split()
            details = {
                "status": _STATUS_SIGNS.get(sign),
                "subject": next((flag for flag in flags if flag in ("other", "general")), None),
                "historical": "past" in flags or None,
                "duration": next((flag[2:] for flag in flags if flag.startswith("d=")), None),
            }
            label = "symptom" if sign in _STATUS_SIGNS else sign
            entities.append(Entity(len(text), len(text) + len(part), label, part, **details))
        text += part
    return Document(text, tuple(entities), **options)


def bare(document):
    """With spans alone."""
    return document.with_entities(Entity(e.start, e.end, e.label, e.text) for e in document.entities)
