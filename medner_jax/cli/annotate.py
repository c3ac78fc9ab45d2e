"""Propose labels for people to review, from a dictionary, rules and a model."""

import argparse
import dataclasses
from collections.abc import Sequence

from medner_jax.cli.options import (
    FORMAT_HELP,
    add_dictionary_options,
    add_min_score,
    add_model_options,
    add_overwrite,
    add_reading_options,
    add_status_options,
    load_dictionary,
    load_model,
    new_parser,
    positive,
    reading_options,
    status_options,
)
from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.records import Document, dialogue_key


def main(argv: list[str]) -> None:
    parser = new_parser("annotate", __doc__)
    parser.add_argument(
        "file", metavar="FILE", help="texts, with any labels that people have made; - for standard input"
    )
    add_dictionary_options(parser)
    parser.add_argument("--rules", metavar="FILE", help="a regular expression, a tab and a type on each line")
    add_model_options(parser, optional="a model, for what the rules and the dictionary miss")
    add_min_score(parser, default=0.0)  # Low-confidence entities need review the most.
    parser.add_argument("--mask", action="store_true", help="hide phone and identity numbers and e-mail addresses")
    parser.add_argument("--least-sure-first", action="store_true", help="order the texts by the model's lowest score")
    parser.add_argument("--limit", type=positive, metavar="N", help="write the first N texts, and end their dialogues")
    parser.add_argument(
        "--skip", action="append", default=[], metavar="FILE", help="leave out the texts reviewed there"
    )
    parser.add_argument("--out", metavar="FILE", help="by default, standard output")
    parser.add_argument("--format", metavar="F", help=FORMAT_HELP)
    add_overwrite(parser)
    add_status_options(parser)
    add_reading_options(parser)
    arguments = parser.parse_args(argv)
    if not (arguments.dictionary or arguments.rules or arguments.model):
        raise MednerError("There is nothing to label with. Give a --dictionary, --rules or a --model.")
    if not arguments.model and (arguments.least_sure_first or arguments.status == "learned"):
        raise MednerError("--least-sure-first and --status learned need a --model.")
    _annotate(arguments)


def _annotate(arguments: argparse.Namespace) -> None:
    from medner_jax.annotation.patterns import Patterns
    from medner_jax.annotation.proposing import Proposer, count_sources, order_least_sure_first
    from medner_jax.formats import choose_output
    from medner_jax.formats.writers.outputs import config_beside, write_labelling_config
    from medner_jax.progress import format_count, progress_bar, say

    inputs = [arguments.file, *arguments.dictionary, *arguments.skip, *filter(None, [arguments.rules, arguments.model])]
    output = choose_output(arguments.out, arguments.format, overwrite=arguments.overwrite, inputs=inputs)
    config = config_beside(output, overwrite=arguments.overwrite, inputs=inputs)
    lexicon, patterns = load_dictionary(arguments), Patterns(arguments.rules) if arguments.rules else None
    if lexicon:
        say(f"The dictionary has {format_count(len(lexicon.terms), 'term')}. Types: {', '.join(lexicon.labels)}.")
    texts = _load_texts(arguments)
    if not arguments.least_sure_first:
        texts = [texts[index] for index in _indices_within_limit(texts, arguments.limit)]
    status = status_options(arguments)
    recognizer = load_model(arguments, dataclasses.replace(status, findings=())) if arguments.model else None
    proposer = Proposer(lexicon, patterns, recognizer, status)
    documents = list(progress_bar(iterable=proposer(texts), total=len(texts), unit=" texts", delay=1, leave=False))
    if arguments.least_sure_first:
        documents = [documents[index] for index in order_least_sure_first(documents)]
        documents = [documents[index] for index in _indices_within_limit(documents, arguments.limit)]
    output.write(documents)
    sources = ", ".join(f"{name} {count:,}" for name, count in count_sources(documents).most_common())
    say(f"{format_count(len(documents), 'text')}. Spans by source: {sources or 'none'}.")
    if patterns and patterns.unused:
        say(f"Rules that matched nothing: {'; '.join(patterns.unused)}. Brackets and bars must be half-width.")
    if config:
        write_labelling_config(config, documents, proposer.labels)


def _load_texts(arguments: argparse.Namespace) -> list[Document]:
    from medner_jax.annotation.masking import Masker
    from medner_jax.annotation.rounds import find_unreviewed
    from medner_jax.formats import read_all, read_annotated, read_texts
    from medner_jax.formats.sources import source_name
    from medner_jax.progress import say
    from medner_jax.records.review import split_by_review

    options = reading_options(arguments)
    if len(options.text_columns) > 1:
        texts = list(read_texts(arguments.file, options, streaming=False))
    else:
        texts = read_all(arguments.file, options)
    if not texts:
        raise MednerError(f"{source_name(arguments.file)} holds no texts.")
    _check_earlier_labels(texts, source_name(arguments.file), joined=len(options.text_columns) > 1)
    done = [document for file in arguments.skip for document in split_by_review(read_annotated(file, ReadConfig()))[0]]
    wanted = find_unreviewed(texts, done)
    if arguments.mask:
        masker = Masker()
        texts = list(map(masker, texts))
        wanted &= find_unreviewed(texts, done)
        hidden = ", ".join(f"{kind} {count:,}" for kind, count in masker.counts.items()) or "nothing"
        say(f"Masked: {hidden}. Names, places and dates remain.")
    if arguments.skip:
        say(f"Texts that have been reviewed, left out: {len(texts) - len(wanted):,}.")
    return [texts[index] for index in sorted(wanted)]


def _check_earlier_labels(documents: Sequence[Document], name: str, *, joined: bool) -> None:
    from medner_jax.progress import say
    from medner_jax.records.review import HOW_TO_ACCEPT, REVIEWED, is_machine_made

    if joined and any("input_text" in document.fields for document in documents):
        raise MednerError(
            f"{name} has a joined text already, whose labels would be lost. Leave out the column options."
        )
    made = [document for document in documents if any(map(is_machine_made, document.entities))]
    if any(REVIEWED in document.fields and not document.awaits_review for document in made):
        raise MednerError(f"{name} has texts that say reviewed, with spans that are still a machine's. {HOW_TO_ACCEPT}")
    if made:
        say(f"{name}: texts whose earlier proposals are replaced: {len(made):,}. {HOW_TO_ACCEPT}")


def _indices_within_limit(documents: Sequence[Document], limit: int | None) -> list[int]:
    begun = set(filter(None, map(dialogue_key, documents[:limit])))
    return [i for i, document in enumerate(documents) if limit is None or i < limit or dialogue_key(document) in begun]
