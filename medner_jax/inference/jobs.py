"""Predicting on a file's rows, in such a way that a long job can resume after it is killed.

Results are collected in `OUT.partial/`. The next run of the command keeps them up to the first row that differs from
its input, so it also resumes after a bad row has been fixed. They are stored one consultation at a time, so that a chat
log with interleaved dialogues can resume too. At the end they are put back in the input's order.
"""

import itertools
import json
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.files import remove, replace
from medner_jax.formats import Output
from medner_jax.formats.json_text import dumps
from medner_jax.formats.writers.destination import standard_output, utf8_file
from medner_jax.formats.writers.native import from_native_record, other_fields
from medner_jax.inference.recognizer import Recognizer
from medner_jax.inference.workers import predicted_lines
from medner_jax.progress import format_count, say
from medner_jax.records import Document
from medner_jax.records.consultations import Consultation, group_consultations, restore_order
from medner_jax.records.review import mark_unreviewed


def predict_to_stream(
    recognizer: Recognizer, texts: Iterable[Document], output: Output, advance: Callable[..., Any], workers: int = 1
) -> None:
    """Write each row to standard output as soon as it is ready. `advance(rows)` is called to report progress."""

    def counting(lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            advance(1)
            yield line

    consultations, order = _consultations(recognizer, texts)
    with closing(predicted_lines(recognizer, consultations, workers)) as predicted:
        lines = restore_order(counting(predicted), order)
        if output.format == "jsonl":
            with standard_output() as file:
                file.writelines(lines)
        else:
            _convert(lines, output)


def predict_to_file(
    recognizer: Recognizer,
    texts: Iterable[Document],
    output: Output,
    advance: Callable[..., Any],
    options: ReadConfig,
    workers: int = 1,
) -> None:
    """Predict into a file, which appears only when complete. `advance(rows, kept=...)` is called to report progress."""
    assert output.path is not None
    folder = output.path.with_name(f"{output.path.name}.partial")
    if folder.exists() and not (
        folder.is_dir() and all(entry.name.startswith(("rows-", ".")) for entry in folder.iterdir())
    ):
        raise MednerError(
            f"{folder} is in the way, and is not an unfinished prediction. Move it, or choose another --out."
        )
    folder.mkdir(mode=0o700, exist_ok=True)
    # The file name keeps apart rows that were made with another model, precision, rules, dictionary or columns.
    roles = zlib.crc32(ascii([options.text_columns, options.patient_columns, options.doctor_columns]).encode())
    rows = folder / f"rows-{recognizer.fingerprint}-{roles}.jsonl"
    try:
        with FileLock(folder / ".lock", blocking=False):
            sizes = rows.with_name(f".sizes-{rows.stem}")
            consultations, order = _consultations(recognizer, texts)
            remaining, kept = _resume(rows, sizes, consultations)
            advance(kept, kept=True)
            noted = _record_sizes(remaining, sizes)
            with (
                utf8_file(rows, "a") as file,
                closing(noted),
                closing(predicted_lines(recognizer, noted, workers)) as lines,
            ):
                for line in lines:
                    file.write(line)
                    advance(1)
            _publish(rows, order, output)
    except Timeout:
        raise MednerError(f"Another process is writing {output.path}. Wait for it, or choose another --out.") from None
    remove(folder)


def _consultations(
    recognizer: Recognizer, texts: Iterable[Document]
) -> tuple[Iterator[Consultation], list[int] | None]:
    consultations, order = group_consultations(texts)
    return (list(recognizer.check_speakers(rows)) for rows in consultations), order


def _record_sizes(consultations: Iterable[Consultation], sizes: Path) -> Generator[Consultation, None, None]:
    """Yield the consultations, and append each one's number of rows to `sizes`.

    A status may depend on a later turn, so stored rows are valid only if their consultation has the same length.
    """
    with sizes.open("ab", buffering=0) as file:
        for consultation in consultations:
            file.write(b"%d\n" % len(consultation))
            yield consultation


def _resume(rows: Path, sizes: Path, consultations: Iterator[Consultation]) -> tuple[Iterator[Consultation], int]:
    """Truncate the stored rows to those that match the first consultations of the input.

    Return the consultations that are still to be predicted, and the number of rows that were kept.
    """
    kept = rows_end = sizes_end = 0
    with rows.open("a+b") as file, sizes.open("a+b") as counts:
        file.seek(0)
        counts.seek(0)
        for texts in consultations:
            if counts.readline() != b"%d\n" % len(texts) or not all(
                _is_result_for(file.readline(), text) for text in texts
            ):
                consultations = itertools.chain([texts], consultations)
                break
            kept, rows_end, sizes_end = kept + len(texts), file.tell(), counts.tell()
        file.truncate(rows_end)
        counts.truncate(sizes_end)
    if kept:
        say(f"Going on after {format_count(kept, 'row')} from an earlier run.")
    return consultations, kept


def _is_result_for(line: bytes, document: Document) -> bool:
    try:
        stored = json.loads(line)
        del stored["entities"]
    except (ValueError, KeyError, TypeError):
        return False
    expected = {"text": document.text} | other_fields(mark_unreviewed(document))
    return line.endswith(b"\n") and dumps(stored) == dumps(expected)


def _publish(rows: Path, order: list[int] | None, output: Output) -> None:
    if output.format == "jsonl" and output.path and order is None:
        replace(rows, output.path)
        return
    with rows.open("rb") as file:
        _convert(restore_order(file, order), output)


def _convert(lines: Iterable[str | bytes], output: Output) -> None:
    output.write(from_native_record(json.loads(line)) for line in lines)
