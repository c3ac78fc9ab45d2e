"""Binding the socket and running the server."""

import socket
from typing import TYPE_CHECKING

from medner_jax.errors import MednerError
from medner_jax.progress import say
from medner_jax.serving.guard import is_loopback
from medner_jax.serving.limits import Limits

if TYPE_CHECKING:
    from medner_jax.inference import Recognizer

_SHORTEST_TOKEN = 8
_SECONDS_TO_FINISH = 10


def bound_socket(host: str, port: int, token: str | None) -> socket.socket:
    """Check the token, and return a socket that is bound but not yet listening.

    Binding early reports a port in use before the slow loading of the model. Listening later means that no client has
    to wait for that loading.
    """
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise MednerError(f"The token must have at least {_SHORTEST_TOKEN} characters.")
    if token is None and not is_loopback(host):
        raise MednerError(
            f"Other machines could reach {host or 'every address'}, so a token is needed. Set MEDNER_TOKEN, or name a "
            "--token-file."
        )
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        if not hasattr(socket, "SO_EXCLUSIVEADDRUSE"):  # On Windows, SO_REUSEADDR would let two servers share the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host.strip("[]"), port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise MednerError(f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port.") from None
    return listener


def serve(recognizer: "Recognizer", listener: socket.socket, token: str | None, limits: Limits) -> None:
    """Serve until Ctrl-C or SIGTERM. There is no access log, because a client may put a text in a URL."""
    import uvicorn

    from medner_jax.serving.app import make_app

    say("Compiling…")
    recognizer.forward.compile_all()
    recognizer("没有发烧")
    config = uvicorn.Config(
        make_app(recognizer, token, limits),
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    listener.listen(config.backlog)
    host, port = listener.getsockname()[:2]
    say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}/{' with a token' if token else ''}")
    uvicorn.Server(config).run([listener])
