"""Write the train, dev and test sets of a run, or split data as training would."""

from pathlib import Path

from medner_jax.cli.options import add_overwrite, add_reading_options, new_parser, reading_options
from medner_jax.errors import MednerError
from medner_jax.model.locating import MANIFEST


def main(argv: list[str]) -> None:
    parser = new_parser("split", __doc__)
    parser.add_argument("source", metavar="RUN|DATA", help="a run folder, or anything that --data takes")
    parser.add_argument("folder", metavar="DIR", type=Path, help="gets train.jsonl, dev.jsonl and test.jsonl")
    add_overwrite(parser)
    add_reading_options(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.corpora.loading import load_corpus
    from medner_jax.corpora.writing import write_splits
    from medner_jax.training.earlier import corpus_of_run, is_run

    if is_run(run := Path(arguments.source).expanduser()):
        corpus = corpus_of_run(run, "Run this where the run was started, or name the data in place of the run.")
    elif (run / MANIFEST).is_file():
        raise MednerError(f"{run} is an export, which does not say where its data is. Name the run, or the data.")
    else:
        corpus = load_corpus(arguments.source, reading_options(arguments))
    write_splits(corpus, arguments.folder.expanduser(), overwrite=arguments.overwrite, inputs=[arguments.source])
