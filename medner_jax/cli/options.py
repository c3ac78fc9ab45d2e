"""Arguments that several commands share."""

import argparse
import dataclasses
import os
import shlex
import subprocess
from typing import TYPE_CHECKING, Any, get_args

import medner_jax
from medner_jax.cli.process import keep_freed_memory
from medner_jax.config import OUTPUT_FORMATS, Config, FormulationName, Precision, ReadConfig, StatusConfig, setting_name

if TYPE_CHECKING:
    from medner_jax.inference import Recognizer
    from medner_jax.terms.lexicon import Lexicon

FORMAT_HELP = f"{', '.join(OUTPUT_FORMATS)}; by default, from the output's name"


def quote_command(*words: str) -> str:
    """Join the words into a command line, quoted for this operating system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def new_parser(command: str, description: str | None, **options: Any) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(prog=f"medner {command}", description=description, allow_abbrev=False, **options)


def add_model_options(parser: argparse.ArgumentParser, *, optional: str | None = None) -> None:
    """Add the model's arguments. With `optional`, the model is a --model flag, and `optional` is its help text."""
    name = "--model" if optional else "model"
    parser.add_argument(name, metavar="MODEL", help=optional or "a run folder, an export, or hf:owner/name")
    parser.add_argument("--batch-size", type=int, metavar="N", help="packed rows that a device takes at once")
    parser.add_argument(
        "--precision",
        choices=get_args(Precision),
        default="auto",
        help="of matrix products; in float32, spans do not depend on the batch",
    )
    parser.add_argument(
        "--formulation",
        choices=get_args(FormulationName),
        default="auto",
        help="how the same model is arranged for speed; auto follows the device",
    )


def add_min_score(parser: argparse.ArgumentParser, default: float | None = None) -> None:
    usual = "the model's" if default is None else default
    text = f"leave out entities below this (default: {usual})"
    parser.add_argument("--min-score", type=fraction, default=default, metavar="P", help=text)


def add_status_options(parser: argparse.ArgumentParser, *, source: bool = True) -> None:
    group = parser.add_argument_group("assessing findings")
    if source:
        choices = ["auto", "rules", "learned", "none"]
        group.add_argument("--status", choices=choices, default="auto", help="auto takes what was better on dev")
    group.add_argument("--findings", nargs="+", default=(), metavar="TYPE", help="the types that get a status")
    group.add_argument("--status-rules", metavar="FILE", help="further cues, in TOML")
    group.add_argument("--synonyms", metavar="FILE", help="a concept to a line, followed by other ways to say it")


def status_options(arguments: argparse.Namespace) -> StatusConfig:
    source: Any = getattr(arguments, "status", "auto")
    return StatusConfig(
        source=source, findings=arguments.findings, rules=arguments.status_rules, synonyms=arguments.synonyms
    )


def add_dictionary_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dictionary",
        action="append",
        default=[],
        metavar="FILE",
        help="term, type and perhaps concept on each line; the type - forbids a term; may be repeated",
    )
    parser.add_argument("--dictionary-type", metavar="TYPE", help="for a list of terms that have no type")


def load_dictionary(arguments: argparse.Namespace) -> "Lexicon | None":
    from medner_jax.terms.dictionaries import read_dictionary

    return read_dictionary(arguments.dictionary, arguments.dictionary_type) if arguments.dictionary else None


def load_model(
    arguments: argparse.Namespace, status: StatusConfig | None = None, *, dictionary: "Lexicon | None" = None
) -> "Recognizer":
    keep_freed_memory()
    options = {
        "precision": arguments.precision,
        "formulation": arguments.formulation,
        "batch_size": arguments.batch_size,
    }
    options["min_score"] = getattr(arguments, "min_score", None)
    return medner_jax.load(
        arguments.model, **options, status=status or status_options(arguments), dictionary=dictionary
    )


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError("must be a whole number, at least 1")
    return int(word)


def fraction(word: str) -> float:
    if not 0 <= float(word) <= 1:
        raise argparse.ArgumentTypeError("must be from 0 to 1, as in 0.8")
    return float(word)


class _SpokenColumns(argparse.Action):
    """Stores patient or doctor columns, and adds them to the text columns. The flags' order is the turn order."""

    def __call__(self, _: Any, arguments: argparse.Namespace, names: Any, __: Any = None) -> None:
        for dest in (self.dest, "text_columns"):
            setattr(arguments, dest, [*getattr(arguments, dest, []), *names])


def named_settings(base: Config, words: list[str], command: str) -> dict[str, Any]:
    """Parse flags such as --train.epochs into settings. A flag is included even if its value equals that in `base`."""
    import tyro

    parsed = tyro.cli(
        Config,
        default=base,
        args=words,
        prog=f"medner {command}",
        description="Any setting of the config can be overridden.",
        config=(tyro.conf.FlagConversionOff, tyro.conf.AvoidSubcommands),
    )
    named, before = {setting_name(word.partition("=")[0]) for word in words if word.startswith("--")}, base.settings()
    return {key: value for key, value in parsed.settings().items() if key in named or value != before[key]}


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")


def add_reading_options(parser: argparse.ArgumentParser, *, annotations: bool = True) -> None:
    group = parser.add_argument_group("reading files", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--text-column",
        dest="text_columns",
        nargs="+",
        action="extend",
        metavar="C",
        help="the column or field that holds the text",
    )
    for who in ("patient", "doctor"):
        group.add_argument(
            f"--{who}-column",
            dest=f"{who}_columns",
            nargs="+",
            action=_SpokenColumns,
            metavar="C",
            help=f"the same, for what the {who} wrote",
        )
    group.add_argument("--dialogue-column", metavar="C", help="with a turn to a row, what tells dialogues apart")
    group.add_argument("--speaker-column", metavar="C", help="with a turn to a row, who speaks: 医生, 患者, doctor…")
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
        group.add_argument("--empty-rows", choices=["unlabelled", "no-entities"], help="for doccano rows with no spans")


def given_reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in ReadConfig.__dataclass_fields__}


def reading_options(arguments: argparse.Namespace, base: ReadConfig | None = None) -> ReadConfig:
    return dataclasses.replace(base or ReadConfig(), **given_reading_options(arguments))
