"""Arguments that several commands share."""

import argparse
import dataclasses
import os
import shlex
import subprocess
from typing import Any, get_args

from medner_jax.config import Precision, ReadConfig

FORMAT_HELP = (
    "jsonl, json, conll, doccano, label-studio, csv, tsv, xlsx, html or highlight; by default, from the output's name"
)


def typed(*words: str) -> str:
    """A command as it must be typed here."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def new_parser(command: str, description: str | None, **options: Any) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"medner {command}", description=description, allow_abbrev=False, **options)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder, an export, or hf:owner/name")
    parser.add_argument("--batch-size", type=int, metavar="N", help="packed rows that a device takes at once")
    parser.add_argument(
        "--precision",
        choices=get_args(Precision),
        default="auto",
        help="of matrix products; float32 repeats exactly",
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")


def add_reading_options(parser: argparse.ArgumentParser, *, annotations: bool = True) -> None:
    group = parser.add_argument_group(
        "reading files (needed only when a message asks)", argument_default=argparse.SUPPRESS
    )
    group.add_argument(
        "--text-column",
        dest="text_columns",
        nargs="+",
        action="extend",
        metavar="C",
        help="the column or field that holds the text",
    )
    group.add_argument("--sheet", help="read only this sheet of a workbook")
    group.add_argument("--encoding", help="such as big5; UTF-8, GB18030 and UTF-16 are recognised")
    group.add_argument("--skip-bad", action="store_true", help="go on without unreadable records, and list them")
    group.add_argument("--stray-tags", choices=["begin"], help="let an I tag that continues nothing begin an entity")
    if annotations:
        group.add_argument("--tag-names", nargs="+", metavar="TAG", help="the names of integer tags, in order")
        group.add_argument("--ends", choices=["inclusive", "exclusive"], help="whether a span includes its end")
        group.add_argument("--offset-unit", choices=["code-points", "utf-16"], help="whether an emoji counts 1 or 2")
        group.add_argument("--crlf", choices=["one", "two"], help="how many characters a Windows line ending counts")
        group.add_argument("--annotator", metavar="ID", help="take this person's Label Studio annotations")
        group.add_argument("--discontinuous", choices=["cover", "split", "skip"], help="for brat spans with gaps")


def reading_options(arguments: argparse.Namespace, base: ReadConfig | None = None) -> ReadConfig:
    given = {name: value for name, value in vars(arguments).items() if name in ReadConfig.__dataclass_fields__}
    return dataclasses.replace(base or ReadConfig(), **given)
