"""Middleware that runs before every route: authentication, size and queue limits, and error responses."""

import asyncio
import base64
import contextlib
import ipaddress
import secrets
import traceback
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from medner_jax.formats.json_text import dumps
from medner_jax.progress import say
from medner_jax.serving.limits import Limits, Refusal

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; connect-src 'self'; img-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Content-Security-Policy": _POLICY}


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    body = dumps(value).encode("utf-8", "backslashreplace")
    return Response(body, status, HEADERS | (headers or {}), "application/json")


def refusal_response(refusal: Refusal) -> Response:
    return json_response({"detail": refusal.message}, refusal.status, refusal.headers)


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, limits: Limits) -> None:
        self._app, self._token, self._limits = app, token, limits
        self._requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            headers = Headers(scope=scope)
            if (scope["method"], scope["path"]) != ("GET", "/health"):
                self._check_access(headers)
            if scope["method"] == "POST":
                await self._handle_post(scope, headers, receive, send)
            else:
                await self._app(scope, receive, send)
        except Refusal as refusal:
            await refusal_response(refusal)(scope, receive, send)
        except asyncio.CancelledError:  # The server is stopping, and has waited long enough for this request.
            await refusal_response(Refusal(503, "The service is stopping. Try again.", {"Retry-After": "1"}))(
                scope, receive, send
            )
        except Exception as error:
            # The exception's message may quote a text, so only its type and location are logged.
            place = traceback.extract_tb(error.__traceback__)[-1]
            say(f"A request failed: {type(error).__name__} in {place.name}, {place.filename}:{place.lineno}.")
            await refusal_response(Refusal(500, f"The service failed ({type(error).__name__})."))(scope, receive, send)

    def _check_access(self, headers: Headers) -> None:
        if self._token is None:
            # This blocks DNS rebinding, in which a web page points its own host name at 127.0.0.1.
            host = headers.get("host", "localhost")
            if not is_loopback(host if host.endswith("]") else host.rsplit(":", 1)[0]):
                raise Refusal(403, "Without a token, the Host must be localhost. Start the service with MEDNER_TOKEN.")
        elif not secrets.compare_digest(_offered_token(headers.get("authorization", "")), self._token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="medner", charset="UTF-8"'}
            raise Refusal(
                401, "Give the token as a bearer token, or as the password of basic authentication.", challenge
            )

    async def _handle_post(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        # This blocks cross-site requests: without permission, a page can post a form or plain text, but not JSON.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(415, "Send JSON, with the header Content-Type: application/json.")
        self._require_small(int(headers.get("content-length", 0)))
        if self._requests >= self._limits.queue:
            raise Refusal(
                503, f"The queue is full, at {self._limits.queue:,} requests. Try again.", {"Retry-After": "1"}
            )
        self._requests += 1
        try:
            if (body := await self._read_body(receive)) is not None:
                await self._answer_while_connected(scope, body, receive, send)
        finally:
            self._requests -= 1

    def _require_small(self, size: int) -> None:
        if size > self._limits.body_bytes:
            raise Refusal(
                413, f"The body is larger than the limit of {self._limits.body_bytes:,} bytes. Send less at once."
            )

    async def _read_body(self, receive: Receive) -> bytes | None:
        """Return the request's body, or None if the client has disconnected."""
        body = bytearray()
        try:
            async with asyncio.timeout(self._limits.upload_seconds):
                while (message := await receive())["type"] == "http.request":
                    body += message.get("body", b"")
                    self._require_small(len(body))
                    if not message.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            cause = f"The body did not arrive within {self._limits.upload_seconds} seconds."
            raise Refusal(408, cause, {"Connection": "close"}) from None
        return None

    async def _answer_while_connected(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Run the route, and cancel it if the client disconnects. That frees its queue slot and skips its texts."""

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        answering, leaving = asyncio.ensure_future(self._app(scope, replay, send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait((answering, leaving), return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
        finally:
            answering.cancel()
            leaving.cancel()


def _offered_token(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
