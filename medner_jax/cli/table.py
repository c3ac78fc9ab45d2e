"""Make one record for each consultation: findings present and denied, drugs and tests."""

from medner_jax.cli.assess import read_entities
from medner_jax.cli.options import add_overwrite, add_reading_options, add_status_options, new_parser, status_options
from medner_jax.errors import MednerError

_MOST_COLUMNS = 5_000


def main(argv: list[str]) -> None:
    parser = new_parser("table", __doc__)
    parser.add_argument("file", metavar="FILE", help="what predict or assess wrote; - for standard input")
    parser.add_argument("--out", metavar="FILE", help="by default, JSON Lines on standard output")
    parser.add_argument(
        "--format", metavar="F", help="jsonl, json, xlsx, csv or tsv; by default, from the output's name"
    )
    parser.add_argument(
        "--columns", type=int, default=200, metavar="N", help="findings that get a column (default: 200)"
    )
    for kind in ("drug", "test"):
        parser.add_argument(f"--{kind}s", nargs="+", default=[], metavar="TYPE", help=f"further types that are {kind}s")
    add_overwrite(parser)
    add_status_options(parser, source=False)
    add_reading_options(parser)
    arguments = parser.parse_args(argv)
    if not 0 <= arguments.columns <= _MOST_COLUMNS:
        raise MednerError(f"--columns must be from 0 to {_MOST_COLUMNS:,}.")

    from medner_jax.clinical.assessor import assessor_for
    from medner_jax.clinical.patient_records import records
    from medner_jax.clinical.table import TABLE_FORMATS, evidence_path, write_table
    from medner_jax.formats import choose_output
    from medner_jax.formats.sources import only_annotated, source_name

    checks = {"overwrite": arguments.overwrite, "inputs": [arguments.file]}
    output = choose_output(arguments.out, arguments.format, **checks)
    if output.format not in TABLE_FORMATS:
        raise MednerError(f"A table cannot be written as {output.format}. The formats are {', '.join(TABLE_FORMATS)}.")
    if output.path and output.format in ("csv", "tsv"):
        choose_output(evidence_path(output.path), output.format, **checks)
    documents = only_annotated(read_entities(arguments), source_name(arguments.file))
    if arguments.status_rules and any(entity.status for document in documents for entity in document.entities):
        raise MednerError("These entities have their statuses. Give --status-rules to `medner assess --replace` first.")
    kinds = dict.fromkeys(arguments.drugs, "drug") | dict.fromkeys(arguments.tests, "test")
    write_table(
        records(documents, assessor_for(documents, status_options(arguments)), kinds), output, arguments.columns
    )
