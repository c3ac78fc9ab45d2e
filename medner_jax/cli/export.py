"""Write a run's model as a self-contained folder with a model card."""

from pathlib import Path

from medner_jax.cli.options import add_overwrite, new_parser, quote_command


def main(argv: list[str]) -> None:
    parser = new_parser("export", __doc__)
    parser.add_argument("run", metavar="RUN", help="a finished run")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--with-terms", action="store_true", help="consent to export the training mentions it stores")
    add_overwrite(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.model.sharing import export_run

    export_run(
        arguments.run, arguments.folder.expanduser(), overwrite=arguments.overwrite, with_terms=arguments.with_terms
    )
    folder = quote_command(str(arguments.folder))
    print(f"Wrote {folder}. Read its README.md before sharing it. To put it on the Hub, and use it from there:")
    print(f"  hf upload OWNER/NAME {folder} . --private\n  medner predict hf:OWNER/NAME --text 头痛三天")
