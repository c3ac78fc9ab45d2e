"""The `medner` command: argument parsing and printing only. Each command imports what it needs when it runs."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from medner_jax.cli import (
    accept,
    annotate,
    assess,
    convert,
    evaluate,
    experiment,
    export,
    inspect,
    predict,
    serve,
    split,
    table,
    train,
    vote,
)
from medner_jax.cli.process import (
    as_private_as,
    ignore_abandoned_writes,
    reduce_garbage_collection,
    unwinding_on_sigterm,
)
from medner_jax.errors import MednerError

_COMMANDS = {
    "train": train,
    "predict": predict,
    "assess": assess,
    "table": table,
    "evaluate": evaluate,
    "annotate": annotate,
    "vote": vote,
    "accept": accept,
    "serve": serve,
    "convert": convert,
    "inspect": inspect,
    "split": split,
    "export": export,
    "experiment": experiment,
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run a command. A user error is reported as one message, with a non-zero exit status."""
    reduce_garbage_collection()
    ignore_abandoned_writes()
    try:
        words = list(sys.argv[1:] if argv is None else argv)
        with unwinding_on_sigterm(), as_private_as(words):
            _run(words)
    except BrokenPipeError:
        # The reader closed the pipe, as `| head` does. Redirect stdout, or Python's final flush would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except MednerError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: Out of memory. Close other programs, or give the input in smaller files.")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}." if error.filename and error.strerror else f"error: {error}."
        )
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "Interrupted.", file=sys.stderr)
        sys.exit(128 + getattr(interruption, "signal_number", signal.SIGINT))


def _run(argv: list[str]) -> None:
    if argv and argv[0] in _COMMANDS:
        _COMMANDS[argv[0]].main(argv[1:])
        return
    commands = "\n".join(f"  {name:<12}{command.__doc__}" for name, command in _COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="medner",
        description=f"Find medical entities in Chinese text.\n\ncommands:\n{commands}",
        epilog="`medner COMMAND --help` says more.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if argv == ["--version"]:
        from importlib.metadata import version

        print(f"medner-jax {version('medner-jax')}")
    else:
        parser.parse_args(argv or ["--help"])
