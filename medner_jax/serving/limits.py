"""The service's request limits, and the exception that refuses a request."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Limits:
    body_bytes: int = field(default=2**20, metadata={"about": "the size of a request's body"})
    texts: int = field(default=256, metadata={"about": "texts, or Label Studio tasks, in a request"})
    queue: int = field(default=128, metadata={"about": "requests that are being received, waiting or being read"})
    upload_seconds: int = field(default=30, metadata={"about": "the time in which a body must arrive"})


class Refusal(Exception):
    """An HTTP error response. Its message names the cause, and never quotes the request."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        self.status, self.message, self.headers = status, message, headers
