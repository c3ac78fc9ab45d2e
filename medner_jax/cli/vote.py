"""Keep the spans that most people marked, and write the disputes for adjudication."""

from medner_jax.cli.options import FORMAT_HELP, add_overwrite, add_reading_options, new_parser, reading_options


def main(argv: list[str]) -> None:
    parser = new_parser("vote", __doc__)
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="one for each person, or one Label Studio export with everyone's work"
    )
    parser.add_argument("--out", metavar="FILE", help="the majority's labels; by default, standard output")
    parser.add_argument("--format", metavar="F", help=FORMAT_HELP)
    parser.add_argument("--disputes", metavar="FILE", help="Label Studio tasks; by default beside --out")
    add_overwrite(parser)
    add_reading_options(parser)
    arguments = parser.parse_intermixed_args(argv)

    from medner_jax.annotation.voting_files import vote_on_files

    vote_on_files(
        arguments.files,
        arguments.out,
        format=arguments.format,
        disputes=arguments.disputes,
        overwrite=arguments.overwrite,
        options=reading_options(arguments),
    )
