"""Describe a corpus: counts, lengths, types, overlaps, leakage and inconsistent labels."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from medner_jax.cli.options import add_reading_options, new_parser, reading_options
from medner_jax.config.presets import preset
from medner_jax.errors import MednerError

_SHOWN = 15


def main(argv: list[str]) -> None:
    parser = new_parser("inspect", __doc__)
    parser.add_argument("data", metavar="DATA", help="anything that `medner train --data` takes")
    parser.add_argument(
        "--encoder.name",
        dest="encoder",
        metavar="NAME|DIR",
        help="an encoder or a model whose vocabulary decides what is unknown (default: that of configs/ours.py)",
    )
    parser.add_argument("--json", action="store_true", help="print everything, with the full lists, as JSON")
    add_reading_options(parser)
    arguments = parser.parse_args(argv)

    from medner_jax.corpora import load_splits
    from medner_jax.encoding.vocabulary import Vocabulary
    from medner_jax.evaluation.inspection import inspect
    from medner_jax.formats.writers.destination import standard_output
    from medner_jax.progress import say
    from medner_jax.weights.hub import find_vocabulary

    splits = load_splits(arguments.data, reading_options(arguments))
    if not any(split.documents for split in splits.values()):
        raise MednerError(f"{arguments.data} has no annotated texts.")
    config = preset("ours").override({"encoder.name": arguments.encoder} if arguments.encoder else {})
    try:
        encoder, path = find_vocabulary(config.encoder)
    except MednerError as error:
        if arguments.encoder:
            raise
        say(f"Unknown characters are not counted. {error}")
        encoder, path = None, None
    found = inspect({name: split.documents for name, split in splits.items()}, Vocabulary.read(path) if path else None)
    found["encoder"] = encoder
    with standard_output() as out:
        print(
            json.dumps(found, ensure_ascii=False, indent=2) if arguments.json else "\n\n".join(_paragraphs(found)),
            file=out,
        )


def _paragraphs(found: Mapping[str, Any]) -> Iterator[str]:
    from medner_jax.render.printable import printable
    from medner_jax.render.tables import format_table

    names, splits = list(found["splits"]), list(found["splits"].values())
    rows: list[list[object]] = [["", *names]]
    for key in splits[0]:
        if key == "length":
            rows += [[f"length, {point}", *(f"{split[key][point]:,}" for split in splits)] for point in splits[0][key]]
        elif key == "flat_recall_ceiling":
            rows.append(["recall ceiling of a flat model", *(f"{100 * split[key]:.1f}%" for split in splits)])
        elif isinstance(splits[0][key], int) and (key != "dialogues" or any(split[key] for split in splits)):
            rows.append([key.replace("_", " "), *(f"{split[key]:,}" for split in splits)])
    yield format_table(rows)
    for key, title in (("types", "type"), ("statuses", "status")):
        if values := dict.fromkeys(value for split in splits for value in split[key]):
            yield format_table(
                [
                    [title, *names],
                    *([value, *(f"{split[key].get(value, 0):,}" for split in splits)] for value in values),
                ]
            )
    if found["leakage"]:
        yield "\n".join(
            f"{pair['split']} texts also in {pair['also_in']}: {pair['texts']:,} ({pair['texts_with_entities']:,} with "
            f"entities); {100 * pair['mentions_seen']:.1f}% of its mentions are labelled there."
            for pair in found["leakage"]
        )
    if (unknown := found["unknown_characters"]) is not None:
        total = f"{len(unknown):,}, used {sum(unknown.values()):,} times"
        commonest = "  ".join(f"{character} ×{count}" for character, count in list(unknown.items())[:_SHOWN])
        yield printable(f"Characters unknown to {found['encoder']}: {total}.\n  {commonest}".rstrip())
    disputed = [
        f"  {entry['text']}: {', '.join(f'{label} {count}' for label, count in entry['labels'].items())}"
        for entry in found["inconsistent"][:_SHOWN]
    ]
    yield printable("\n".join([f"Strings labelled in different ways: {len(found['inconsistent']):,}.", *disputed]))
