"""Serve a model over HTTP: an API, a page, and a Label Studio backend."""

import dataclasses
import os
from pathlib import Path

from medner_jax.cli.options import (
    add_dictionary_options,
    add_min_score,
    add_model_options,
    add_status_options,
    load_dictionary,
    load_model,
    new_parser,
    positive,
)
from medner_jax.errors import require_extra
from medner_jax.serving.limits import Limits


def main(argv: list[str]) -> None:
    parser = new_parser("serve", __doc__)
    add_model_options(parser)
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    parser.add_argument(
        "--token-file",
        type=lambda name: Path(name).expanduser(),
        metavar="FILE",
        help="holds the token, in place of MEDNER_TOKEN",
    )
    group = parser.add_argument_group("limits")
    for limit in dataclasses.fields(Limits):
        about = f"{limit.metadata['about']} (default: {limit.default:,})"
        flag = f"--max-{limit.name.replace('_', '-')}"
        group.add_argument(flag, dest=limit.name, type=positive, default=limit.default, metavar="N", help=about)
    add_min_score(parser)
    add_dictionary_options(parser)
    add_status_options(parser)
    arguments = parser.parse_args(argv)
    for module in ("fastapi", "uvicorn"):
        require_extra(module, "serve")

    from medner_jax.serving.listening import bound_socket, serve

    token = (
        arguments.token_file.read_text("utf-8-sig", "replace") if arguments.token_file else os.getenv("MEDNER_TOKEN")
    )
    token = token if token is None else token.strip()
    limits = Limits(**{limit.name: getattr(arguments, limit.name) for limit in dataclasses.fields(Limits)})
    with bound_socket(arguments.host, arguments.port, token) as socket:
        serve(load_model(arguments, dictionary=load_dictionary(arguments)), socket, token, limits)
