"""Predicting on a file's rows, so that a job of hours survives a kill.

Results wait in `OUT.partial/`. The next run of the command keeps them for as long as they match its input
row by row, so it also goes on after a bad row has been mended.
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
from medner_jax.formats.items import Item
from medner_jax.formats.json_text import dumps
from medner_jax.formats.native import from_native_record, other_fields
from medner_jax.formats.outputs import standard_output, utf8_file
from medner_jax.formats.turns import runs_of
from medner_jax.inference.recognizer import Recognizer
from medner_jax.inference.workers import predicted_lines
from medner_jax.progress import counted, say


def predict_to_stream(
    recognizer: Recognizer, items: Iterable[Item], output: Output, advance: Callable[..., Any], workers: int = 1
) -> None:
    """Writes each row to standard output as it is ready. `advance(rows)` hears of progress."""

    def counting(lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            advance(1)
            yield line

    with closing(predicted_lines(recognizer, runs_of(items), workers)) as lines:
        if output.format == "jsonl":
            with standard_output() as file:
                file.writelines(counting(lines))
        else:
            _convert(counting(lines), output)


def predict_to_file(
    recognizer: Recognizer,
    items: Iterable[Item],
    output: Output,
    advance: Callable[..., Any],
    options: ReadConfig,
    workers: int = 1,
) -> None:
    """Publishes the output only when it is complete. `advance(rows, kept=...)` hears of progress."""
    assert output.path is not None
    folder = output.path.with_name(f"{output.path.name}.partial")
    if folder.exists() and not (
        folder.is_dir() and all(entry.name.startswith(("rows-", ".")) for entry in folder.iterdir())
    ):
        raise MednerError(
            f"{folder} is in the way, and is not an unfinished prediction. Move it, or choose another --out."
        )
    folder.mkdir(mode=0o700, exist_ok=True)
    # Rows that another model, precision, set of rules, dictionary or choice of columns made are never mixed in.
    roles = zlib.crc32(ascii([options.text_columns, options.patient_columns, options.doctor_columns]).encode())
    rows = folder / f"rows-{recognizer.fingerprint}-{roles}.jsonl"
    try:
        with FileLock(folder / ".lock", blocking=False):
            sizes = rows.with_name(f".sizes-{rows.stem}")
            remaining, kept = _resume(rows, sizes, runs_of(items))
            advance(kept, kept=True)
            noted = _noting_sizes(remaining, sizes)
            with (
                utf8_file(rows, "a") as file,
                closing(noted),
                closing(predicted_lines(recognizer, noted, workers)) as lines,
            ):
                for line in lines:
                    file.write(line)
                    advance(1)
            _publish(rows, output)
    except Timeout:
        raise MednerError(f"Another process is writing {output.path}. Wait for it, or choose another --out.") from None
    remove(folder)


def _noting_sizes(runs: Iterable[list[Item]], sizes: Path) -> Generator[list[Item], None, None]:
    """A status may come from a later turn. So a stored run holds only for a run of just as many rows."""
    with sizes.open("ab", buffering=0) as file:
        for run in runs:
            file.write(b"%d\n" % len(run))
            yield run


def _resume(rows: Path, sizes: Path, runs: Iterator[list[Item]]) -> tuple[Iterator[list[Item]], int]:
    """Cuts the stored rows back to the whole dialogues that answer the first runs. Returns the rest, and the count."""
    kept = rows_end = sizes_end = 0
    with rows.open("a+b") as file, sizes.open("a+b") as counts:
        file.seek(0)
        counts.seek(0)
        for run in runs:
            if counts.readline() != b"%d\n" % len(run) or not all(_answers(file.readline(), item) for item in run):
                runs = itertools.chain([run], runs)
                break
            kept, rows_end, sizes_end = kept + len(run), file.tell(), counts.tell()
        file.truncate(rows_end)
        counts.truncate(sizes_end)
    if kept:
        say(f"Going on after {counted(kept, 'row')} from an earlier run.")
    return runs, kept


def _answers(line: bytes, item: Item) -> bool:
    try:
        stored = json.loads(line)
        del stored["entities"]
    except (ValueError, KeyError, TypeError):
        return False
    return line.endswith(b"\n") and dumps(stored) == dumps({"text": item.document.text} | other_fields(item.document))


def _publish(rows: Path, output: Output) -> None:
    if output.format == "jsonl" and output.path:
        replace(rows, output.path)
        return
    with rows.open("rb") as file:
        _convert(file, output)


def _convert(lines: Iterable[str | bytes], output: Output) -> None:
    output.write((from_native_record(json.loads(line)) for line in lines), predicted=True)
