"""Write an annotated file in another format."""

from medner_jax.cli.options import (
    FORMAT_HELP,
    add_overwrite,
    add_reading_options,
    add_status_options,
    new_parser,
    reading_options,
    status_options,
)


def main(argv: list[str]) -> None:
    parser = new_parser("convert", __doc__)
    parser.add_argument("file", metavar="FILE", help="a file, a folder, hf:owner/name, or - for standard input")
    parser.add_argument("out", metavar="OUT", help="a file, or - for JSON Lines on standard output")
    parser.add_argument("--format", metavar="F", help=FORMAT_HELP)
    parser.add_argument(
        "--negation",
        choices=["chunks", "status", "blind"],
        help="rewrite findings as Phenonizer's PS and NS types, as symptoms with a status, or as symptoms with none",
    )
    parser.add_argument(
        "--mark-reviewed", action="store_true", help="say that a person has checked every label that a machine made"
    )
    add_overwrite(parser)
    add_status_options(parser, source=False)
    add_reading_options(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.errors import MednerError
    from medner_jax.formats import choose_output, read_all
    from medner_jax.formats.sources import only_annotated, source_name
    from medner_jax.progress import say
    from medner_jax.records.review import mark_reviewed, with_explicit_mark

    output = choose_output(arguments.out, arguments.format, overwrite=arguments.overwrite, inputs=[arguments.file])
    documents, name = read_all(arguments.file, reading_options(arguments)), source_name(arguments.file)
    if not documents:
        raise MednerError(f"{name} holds no texts.")
    if any(document.annotated for document in documents):
        documents = only_annotated(documents, name)
    else:
        say(f"{name}: none of its {len(documents):,} texts is annotated, so they are written as texts to annotate.")
    if arguments.mark_reviewed:
        documents = list(map(mark_reviewed, documents))
    elif arguments.negation:  # The conversion drops the scores that identify a model's entities.
        documents = list(map(with_explicit_mark, documents))
    if arguments.negation:
        from medner_jax.clinical.assessor import assessor_for
        from medner_jax.clinical.chunks import convert_negation_scheme

        documents = convert_negation_scheme(
            documents, arguments.negation, assessor_for(documents, status_options(arguments))
        )
    output.write(documents)
