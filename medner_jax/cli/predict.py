"""Find the entities in texts, files or folders."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from medner_jax.cli.options import (
    FORMAT_HELP,
    add_dictionary_options,
    add_min_score,
    add_model_options,
    add_overwrite,
    add_reading_options,
    add_status_options,
    load_dictionary,
    load_model,
    new_parser,
    positive,
    reading_options,
)
from medner_jax.errors import MednerError
from medner_jax.records import Document

_MOST_WORKERS = 64


def main(argv: list[str]) -> None:
    parser = new_parser("predict", __doc__)
    add_model_options(parser)
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="text (one to a line), JSON Lines, CSV, TSV, Excel, Parquet or a folder; - for standard input",
    )
    parser.add_argument("--text", action="append", help="a text to read; may be repeated")
    parser.add_argument("--out", metavar="FILE", help="written when complete; after a kill, the same command goes on")
    parser.add_argument("--format", metavar="F", help=FORMAT_HELP)
    parser.add_argument(
        "--workers",
        type=positive,
        default=1,
        metavar="N",
        help="processes that tokenise, assess and write; an accelerator needs several to stay busy",
    )
    add_overwrite(parser)
    add_min_score(parser)
    add_dictionary_options(parser)
    add_status_options(parser)
    add_reading_options(parser, annotations=False)
    arguments = parser.parse_intermixed_args(argv)
    if arguments.workers > _MOST_WORKERS:
        raise MednerError(f"--workers can be at most {_MOST_WORKERS}.")
    if not arguments.files and arguments.text is None:
        if sys.stdin.isatty():
            raise MednerError("There is nothing to read. Give a FILE, --text TEXT, or - for standard input.")
        arguments.files = ["-"]
    _predict(arguments)


def _predict(arguments: argparse.Namespace) -> None:
    from medner_jax.formats import choose_output
    from medner_jax.model.locating import find_model
    from medner_jax.progress import progress_bar

    on_screen = arguments.out in (None, "-") and sys.stdout.isatty()
    format_name = arguments.format or ("highlight" if on_screen else None)
    model = find_model(arguments.model)
    inputs = [*arguments.files, *arguments.dictionary, model]
    output = choose_output(arguments.out, format_name, overwrite=arguments.overwrite, inputs=inputs)
    # Files are read through once first, so that a bad row is reported now rather than hours from now.
    can_reread = not any(
        name == "-" or Path(name).is_fifo() or Path(name).is_char_device() or name == "/dev/stdin"
        for name in arguments.files
    )
    total, texts = _check_and_count_texts(arguments) if can_reread else (None, _texts(arguments))
    arguments.model = model
    recognizer = load_model(arguments, dictionary=load_dictionary(arguments))

    from medner_jax.inference.jobs import predict_to_file, predict_to_stream

    with progress_bar(
        total=total, unit=" rows", shown=bool(arguments.files) and not on_screen, delay=1, smoothing=0
    ) as bar:

        def advance(rows: int, *, kept: bool = False) -> None:
            if kept:
                bar.initial = rows  # These rows come from an interrupted run, so they do not count in the rate.
            bar.update(rows)

        if output.path:
            predict_to_file(recognizer, texts, output, advance, reading_options(arguments), arguments.workers)
        else:
            predict_to_stream(recognizer, texts, output, advance, arguments.workers)


def _check_and_count_texts(arguments: argparse.Namespace) -> tuple[int, Iterable[Document]]:
    """Read the input once, and return the number of texts and the texts themselves.

    The texts are streamed, unless the turns of different dialogues are interleaved, as in a log sorted by time.
    """
    from medner_jax.records.consultations import ScatteredDialogue, group_consultations

    try:
        consultations, _ = group_consultations(_texts(arguments, streaming=False))
        return sum(map(len, consultations)), _texts(arguments, quiet=True)
    except ScatteredDialogue:
        texts = list(_texts(arguments, streaming=False))
        return len(texts), texts


def _texts(arguments: argparse.Namespace, *, streaming: bool = True, quiet: bool = False) -> Iterator[Document]:
    from medner_jax.formats import read_texts

    options = reading_options(arguments)
    yield from read_texts(arguments.text or [], options, quiet=quiet)
    for name in arguments.files:
        yield from read_texts(name, options, streaming=streaming, quiet=quiet, named=len(arguments.files) > 1)
