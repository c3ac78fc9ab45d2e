"""Reading Documents from a file, a folder or a dataset. The format is detected from the contents where possible."""

import functools
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TextIO

from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.formats.annotated.brat import brat_item
from medner_jax.formats.annotated.conll import has_tagged_characters, looks_like_conll, read_conll
from medner_jax.formats.annotated.entity_rows import table_items
from medner_jax.formats.annotated.huggingface import is_dataset_name, open_dataset, parquet_records, python_records
from medner_jax.formats.annotated.items import Item, annotated_documents, make_item
from medner_jax.formats.annotated.json_records import items_of
from medner_jax.formats.decoding import STANDARD_INPUT, lines, open_sampled
from medner_jax.formats.json_text import json_records
from medner_jax.formats.reading import Reading
from medner_jax.formats.speakers import with_speakers
from medner_jax.formats.texts.excel import excel_rows
from medner_jax.formats.texts.folders import data_files
from medner_jax.formats.texts.tables import csv_rows
from medner_jax.progress import say
from medner_jax.records import Document, join_files, with_origin_file

Items = Iterator[tuple[str, Item]]
"""Each item comes with its place in the file, such as "line 3"."""

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_LINES = (".jsonl", ".ndjson")
_JSON_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')
_ADVICE_FOR_UNREADABLE = {
    ".xls": "Save it as .xlsx or CSV.",
    ".ods": "Save it as .xlsx or CSV.",
    ".et": "Save it as .xlsx or CSV.",
    ".doc": "Save it as plain text.",
    ".docx": "Save it as plain text.",
    ".rtf": "Save it as plain text.",
    ".pdf": "Save it as plain text.",
    ".zip": "Unpack it first.",
    ".gz": "Unpack it first.",
    ".htm": "Pages are for people to read; give the data that it was made from.",
    ".html": "Pages are for people to read; give the data that it was made from.",
}


def read_all(source: Any, options: ReadConfig, *, name: str | None = None) -> list[Document]:
    """Read every text with its annotations, including the texts that are not annotated."""
    return _documents(source, Reading(name or source_name(source), options))


def read_proposals(source: Any, options: ReadConfig) -> list[Document]:
    """Read every text, but take each Label Studio task's prediction instead of its annotation."""
    reading = Reading(source_name(source), options, quiet=True)
    reading.wants_proposals = True
    return _documents(source, reading)


def _documents(source: Any, reading: Reading) -> list[Document]:
    parts = {}
    for items in _parts(source, reading, with_annotations=True):
        parts[reading.file] = annotated_documents(items, reading)
    documents = join_files(parts)
    reading.finish()
    return documents


def read_annotated(source: Any, options: ReadConfig, *, name: str | None = None) -> list[Document]:
    """Read the annotated texts. Unannotated ones are counted and left out, not treated as having no entities."""
    return only_annotated(read_all(source, options, name=name), name or source_name(source))


def only_annotated(documents: list[Document], name: str) -> list[Document]:
    annotated = [document for document in documents if document.annotated]
    if len(annotated) < len(documents):
        say(f"{name}: texts that nobody has annotated, left out: {len(documents) - len(annotated):,}.")
    return annotated


def read_texts(
    source: Any, options: ReadConfig, *, streaming: bool = True, quiet: bool = False, named: bool = False
) -> Iterator[Document]:
    """Yield the texts to predict on. Each records its file name if the source is a folder or `named` is true."""
    reading = Reading(source_name(source), options, streaming=streaming, quiet=quiet)
    for items in _parts(source, reading, with_annotations=False):
        for _, item in items:
            yield (
                with_origin_file(item.document, reading.file)
                if named or reading.file != reading.source
                else item.document
            )
    reading.finish()


def source_name(source: Any) -> str:
    if not isinstance(source, str | Path):
        return "the data from Python"
    return "standard input" if Path(source) == STANDARD_INPUT else str(source)


def _parts(source: Any, reading: Reading, *, with_annotations: bool) -> Iterator[Items]:
    """Yield the items of each file or split separately, because each may have its own conventions."""
    options = reading.options
    names_speakers = (
        options.dialogue_column or options.speaker_column or options.patient_columns or options.doctor_columns
    )
    for items in _stored_parts(source, reading, with_annotations):
        yield with_speakers(items, reading) if names_speakers else items


def _stored_parts(source: Any, reading: Reading, with_annotations: bool) -> Iterator[Items]:
    if isinstance(source, str | Path) and is_dataset_name(source):
        source = open_dataset(str(source))
    if isinstance(source, Mapping):
        for split, rows in source.items():
            reading.file = f"{reading.source} [{split}]"
            yield _record_items(python_records(rows), reading, with_annotations)
    elif not isinstance(source, str | Path):
        if not isinstance(source, Iterable):
            raise MednerError(f"Cannot read data of type {type(source).__name__}. Give a path, a Dataset or Documents.")
        yield _record_items(python_records(source), reading, with_annotations)
    elif (path := Path(source).expanduser()).is_dir():
        files, others = data_files(path)
        if not files:
            raise reading.error("The folder has no data files.")
        reading.note(f"files not read as data ({', '.join(sorted({f.suffix or f.name for f in others}))})", len(others))
        for file in files:
            reading.file = str(file)
            yield _file_items(file, reading, with_annotations)
    elif path != STANDARD_INPUT and not path.exists():
        raise reading.error("There is no such file or folder.")
    else:
        yield _file_items(path, reading, with_annotations)


def _record_items(
    records: tuple[Iterable[tuple[str, Any]], list[str]], reading: Reading, with_annotations: bool
) -> Items:
    return items_of(records[0], reading, with_annotations=with_annotations, tag_names=records[1])


def _file_items(path: Path, reading: Reading, with_annotations: bool) -> Items:
    suffix = path.suffix.lower()
    if suffix in _ADVICE_FOR_UNREADABLE:
        raise reading.error(f"{suffix} files cannot be read. {_ADVICE_FOR_UNREADABLE[suffix]}")
    if suffix == ".ann" or (suffix == ".txt" and with_annotations and path.with_suffix(".ann").is_file()):
        yield from brat_item(path, reading)
    elif suffix in (".xlsx", ".xlsm"):
        yield from table_items(excel_rows(path, reading), reading, from_csv=False, with_annotations=with_annotations)
    elif suffix == ".parquet":
        yield from _record_items(parquet_records(path, reading), reading, with_annotations)
    else:
        with open_sampled(path, reading) as (file, opening):
            yield from _text_items(file, opening, suffix, reading, with_annotations)


def _text_items(file: TextIO, opening: str, suffix: str, reading: Reading, with_annotations: bool) -> Items:
    """Detect a text file's format from its suffix and `opening` (its first characters), and yield its items."""
    is_plain = suffix == ".txt" and not with_annotations
    # For prediction, a file named as plain text or a table must pass the stricter test for CoNLL.
    may_be_conll = suffix != ".csv" if with_annotations else suffix not in ("", ".txt", *_DELIMITERS)
    top = list(itertools.islice(io.StringIO(opening, newline=""), 200))
    if suffix in (".json", *_JSON_LINES) or (not is_plain and _JSON_OPENING.match(opening)):
        records = json_records(file, reading, by_line=suffix in _JSON_LINES)
        yield from _record_items((records, []), reading, with_annotations)
    elif not reading.options.text_columns and (looks_like_conll(top) if may_be_conll else has_tagged_characters(top)):
        for document in read_conll(lines(file, reading), reading):
            bare = Document(document.text, annotated=False, awaits_review=document.awaits_review)
            yield "", Item(bare, functools.partial(getattr, document, "entities"))
    elif suffix in _DELIMITERS or reading.options.text_columns:
        rows = csv_rows(file, reading, usual_delimiter=_DELIMITERS.get(suffix, ","))
        yield from table_items(rows, reading, from_csv=True, with_annotations=with_annotations)
    else:
        numbered = ((f"line {number}", line.rstrip("\r\n")) for number, line in lines(file, reading))
        yield from reading.each(numbered, lambda text: make_item(text, {}))
