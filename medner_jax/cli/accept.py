"""Add reviewed texts to the training set and the dictionary, and report the machine's share."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from medner_jax.cli.options import add_reading_options, new_parser, reading_options
from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.records import Document


def main(argv: list[str]) -> None:
    parser = new_parser("accept", __doc__)
    parser.add_argument("file", metavar="FILE", help="reviewed labels, such as a Label Studio export")
    parser.add_argument("--proposed", metavar="FILE", help="what annotate wrote; by default, the export's predictions")
    parser.add_argument("--data", metavar="FILE.jsonl", help="the training set, which is made or extended")
    parser.add_argument("--dictionary", metavar="FILE", help="the dictionary, which is made or extended")
    parser.add_argument("--overwrite", action="store_true", help="let these labels replace earlier reviews of a text")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    add_reading_options(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.annotation.rounds import machines_share
    from medner_jax.files import locking
    from medner_jax.formats import read_annotated
    from medner_jax.formats.sources import name_of, read_proposals
    from medner_jax.formats.writers.destination import standard_output
    from medner_jax.records.review import only_reviewed

    options, name = reading_options(arguments), name_of(arguments.file)
    reviewed = only_reviewed(read_annotated(arguments.file, options), name)
    if not reviewed:
        raise MednerError(f"{name} has no reviewed texts. Submit each in Label Studio, and export as JSON.")
    if arguments.proposed:
        proposed = read_proposals(arguments.proposed, ReadConfig())
    else:
        proposed = read_proposals(arguments.file, options) if Path(arguments.file).suffix == ".json" else []
    report = machines_share(reviewed, proposed)
    if arguments.proposed and not report["texts"]:
        raise MednerError(f"{arguments.proposed} has proposals for none of the reviewed texts. Check --proposed.")
    with locking(Path(name) for name in (arguments.data, arguments.dictionary) if name):
        report |= {"reviewed_texts": len(reviewed)} | _grow(reviewed, arguments)
    with standard_output() as out:
        print(json.dumps(report, ensure_ascii=False, indent=2) if arguments.json else _described(report), file=out)


def _grow(reviewed: Sequence[Document], arguments: argparse.Namespace) -> dict[str, int]:
    """Everything is read and checked before either file changes."""
    from medner_jax.annotation.rounds import grown, new_terms
    from medner_jax.files import publishing
    from medner_jax.formats import choose_output, read_all
    from medner_jax.formats.writers.destination import check_writable, utf8_file
    from medner_jax.records.review import parted
    from medner_jax.terms.dictionaries import read_terms, with_terms

    inputs = list(filter(None, (arguments.file, arguments.proposed)))
    report: dict[str, int] = {}
    data = choose_output(arguments.data, None, overwrite=True, inputs=inputs) if arguments.data else None
    if data:
        if not data.path or data.format != "jsonl":
            raise MednerError(
                "--data must be a .jsonl file, since other formats lose details. `medner convert` makes one."
            )
        growth = grown(
            read_all(data.path, ReadConfig()) if data.path.exists() else [], reviewed, Path(arguments.file).name
        )
        if growth.changed and not arguments.overwrite:
            raise MednerError(
                f"{data.path} has other labels for {growth.changed:,} of these texts. Pass --overwrite to replace "
                "them, or settle the difference with `medner vote`."
            )
        report |= {
            "texts_added": growth.added,
            "texts_replaced": growth.changed,
            "texts_in_data": len(growth.documents),
        }
        reviewed = parted(growth.documents)[0]
    if arguments.dictionary:
        path = Path(arguments.dictionary).expanduser().resolve()
        if path.suffix.lower() in (".xlsx", ".csv", ".jsonl"):
            raise MednerError(f"Terms cannot be added to a {path.suffix} file. Name a .tsv or .txt --dictionary.")
        check_writable(path, overwrite=True, inputs=inputs)
        known = read_terms(path) if path.exists() else {}
        terms = new_terms(reviewed, known)
        content = with_terms(path, terms)
        with publishing(path) as scratch, utf8_file(scratch, "w") as file:
            file.write(content)
        report |= {"terms_added": len(terms), "terms_in_dictionary": len(known) + len(terms)}
    if data:
        data.write(growth.documents)
    return report


def _described(report: dict[str, Any]) -> str:
    lines = [f"Reviewed texts: {report['reviewed_texts']:,}."]
    if report["share"] is None:
        lines.append("The machine's share is not known. --proposed FILE names what annotate wrote.")
    else:
        lines.append(
            f"The machine's share: {report['share']:.1%}. Of {report['final_spans']:,} final spans in "
            f"{report['texts']:,} texts, {report['unchanged']:,} were proposed and left unchanged."
        )
        lines += [f"  {name}: {n['unchanged']:,} of {n['proposed']:,} kept" for name, n in report["by_source"].items()]
    if "texts_added" in report:
        lines.append(
            f"Training set: {report['texts_added']:,} texts added and {report['texts_replaced']:,} replaced; "
            f"{report['texts_in_data']:,} in all."
        )
    if "terms_added" in report:
        lines.append(f"Dictionary: {report['terms_added']:,} terms added; {report['terms_in_dictionary']:,} in all.")
    return "\n".join(lines)
