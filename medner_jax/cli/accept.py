"""Add reviewed texts to the training set and the dictionary, and count the proposals kept."""

import json
from typing import Any

from medner_jax.cli.options import add_reading_options, new_parser, reading_options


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

    from medner_jax.annotation.accepting import accept_reviews
    from medner_jax.formats.writers.destination import standard_output

    report = accept_reviews(
        arguments.file,
        proposed=arguments.proposed,
        data=arguments.data,
        dictionary=arguments.dictionary,
        overwrite=arguments.overwrite,
        options=reading_options(arguments),
    )
    with standard_output() as out:
        print(json.dumps(report, ensure_ascii=False, indent=2) if arguments.json else _format_report(report), file=out)


def _format_report(report: dict[str, Any]) -> str:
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
