"""The FastAPI application and its routes."""

import dataclasses
import hashlib
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from medner_jax.errors import MednerError
from medner_jax.formats.writers.native import native_record
from medner_jax.inference import Recognizer
from medner_jax.records import Document
from medner_jax.render.html import TEXT_STYLE, highlight_html
from medner_jax.serving.backend import backend
from medner_jax.serving.batching import Batcher
from medner_jax.serving.guard import HEADERS, Guard, json_response, refusal_response
from medner_jax.serving.limits import Limits, Refusal
from medner_jax.serving.schemas import Answer, Problem, Question, TextWithSpeaker

_PAGE = Path(__file__).with_name("page")
_FIELDS = {"texts", "highlight", "text", "dialogue", "speaker", "tasks", "data", "label_config", "schema"}
_REFUSALS = {
    401: "The token is missing or wrong.",
    413: "The body, or the number of texts, is over its limit.",
    415: "The body is not JSON.",
    422: "The body is malformed.",
    503: "The queue is full, or the service is stopping.",
}


def make_app(recognizer: Recognizer, token: str | None = None, limits: Limits | None = None) -> ASGIApp:
    limits, batcher = limits or Limits(), Batcher(recognizer)
    # FastAPI's documentation pages are turned off, because they load scripts from other sites.
    app = FastAPI(
        title="medner-jax",
        version=version("medner-jax"),
        docs_url=None,
        redoc_url=None,
        responses={status: {"model": Problem, "description": about} for status, about in _REFUSALS.items()},
        exception_handlers={RequestValidationError: _handle_validation_error, HTTPException: _handle_http_error},
    )
    app.add_middleware(Guard, token=token, limits=limits)
    model_version = f"medner-{hashlib.sha256(recognizer.fingerprint.encode()).hexdigest()[:12]}"

    async def read(documents: Sequence[Document]) -> list[Document]:
        if len(documents) > limits.texts:
            raise Refusal(
                413, f"There are {len(documents):,} texts, and the limit is {limits.texts:,}. Send fewer at once."
            )
        try:
            return await batcher(documents)
        except MednerError as error:
            raise Refusal(422, str(error)) from None

    @app.post("/v1/entities", response_model=Answer)
    async def entities(question: Question) -> Response:
        """Return one document for each text, in order, in the format of `medner predict`."""
        documents = await read(list(map(_document, question.texts)))
        answer: dict[str, Any] = {"documents": list(map(native_record, documents))}
        if question.highlight:
            answer["highlights"] = [highlight_html(document.text, document.entities) for document in documents]
        return json_response(answer)

    @app.get("/v1/model")
    async def model() -> Response:
        """Return the model's entity types and the service's limits."""
        about = recognizer.provenance
        return json_response(
            {"version": model_version, "labels": recognizer.labels, "findings": recognizer.findings}
            | {"encoder": about.encoder, "demonstration": about.demonstration}
            | {"limits": dataclasses.asdict(limits)}
        )

    @app.get("/health")
    async def health() -> Response:
        """Report that the service is up. No token is needed."""
        return json_response({"status": "UP", "model_class": "medner-jax"})

    app.include_router(backend(read, recognizer.labels, model_version))
    _add_file(app, "/", "index.html", "text/html")
    _add_file(app, "/page.js", "page.js", "text/javascript")
    _add_file(app, "/page.css", "page.css", "text/css", before=TEXT_STYLE)
    return app


def _add_file(app: FastAPI, path: str, name: str, media_type: str, before: str = "") -> None:
    content = before + (_PAGE / name).read_text(encoding="utf-8")

    @app.get(path, include_in_schema=False)
    async def file() -> Response:
        return Response(content, headers=HEADERS, media_type=media_type)


def _document(text: str | TextWithSpeaker) -> Document:
    return Document(text) if isinstance(text, str) else Document(text.text, (), {}, text.dialogue, text.speaker)


async def _handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    """Report a malformed body without quoting it. FastAPI's default response would quote the input."""
    first = max(error.errors()[:8], key=lambda problem: len(problem["loc"]))
    if first["type"] == "json_invalid":
        return refusal_response(Refusal(400, f"The body is not valid JSON, at character {first['loc'][-1]}."))
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" if step in _FIELDS else "" for step in first["loc"])
    hint = ' Send {"texts": ["…"]}.' if request.url.path == "/v1/entities" else ""
    return refusal_response(Refusal(422, f"body{''.join(steps)}: {first['msg']}.{hint}"))


async def _handle_http_error(_: Request, error: HTTPException) -> Response:
    causes = {
        400: "The body is not JSON in UTF-8, or is nested too deeply.",
        404: "Not found. /openapi.json lists the routes.",
    }
    return refusal_response(
        Refusal(error.status_code, causes.get(error.status_code, error.detail), dict(error.headers or {}))
    )
