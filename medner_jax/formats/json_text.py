"""JSON Lines, JSON arrays and single JSON objects, as a stream of records."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from medner_jax.formats.decoding import lines, require_within_limit
from medner_jax.formats.reading import BadRecord, Reading

MAX_DEPTH = 64
MAX_FILE_LENGTH = 512 * 2**20
"""For a file that is one JSON value. JSON Lines has no such limit."""

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str)
_TOO_DEEP = f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels."
_SAVE_AS_LINES = "Save it as JSON Lines, one record to a line."


def json_records(file: TextIO, reading: Reading, *, by_line: bool) -> Iterator[tuple[str, Any]]:
    """Each record with its place. The first line shows the layout; `by_line` says what to expect if it is broken."""
    number, first = 1, file.readline(MAX_FILE_LENGTH + 1)
    while first.isspace():
        number, first = number + 1, file.readline(MAX_FILE_LENGTH + 1)
    opening = first.strip()
    if opening[:1] == "{" and len(opening) > 1 and (by_line or _is_whole(opening)):
        # One line may be a whole file of dialogues, so only later lines are held to the record limit.
        if by_line:
            require_within_limit(first, number, reading)
        yield from reading.each([(f"line {number}", opening)], _parse)
        rest = ((f"line {n}", line) for n, line in lines(file, reading, first=number + 1) if not line.isspace())
        yield from reading.each(rest, _parse)
    else:
        content = "\n" * (number - 1) + first + file.read(MAX_FILE_LENGTH + 1 - min(len(first), MAX_FILE_LENGTH + 1))
        if len(content) > MAX_FILE_LENGTH:
            raise reading.error(f"One JSON value may have at most {MAX_FILE_LENGTH:,} characters. {_SAVE_AS_LINES}")
        records = (
            record for value in _values(content, reading) for record in (value if isinstance(value, list) else [value])
        )
        yield from reading.each(((f"record {n}", record) for n, record in enumerate(records, start=1)), _shallow)


def _is_whole(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(line: str) -> Any:
    try:
        # Not strict: people type a tab straight into a string.
        value = json.loads(line.lstrip("\ufeff"), strict=False)
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    except ValueError as error:
        raise BadRecord(_invalid(error)) from None
    return value if line.count("[") + line.count("{") <= MAX_DEPTH else _shallow(value)


def _values(content: str, reading: Reading) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(strict=False), 0
    while (gap := _BETWEEN_VALUES.match(content, position)) and gap.end() < len(content):
        try:
            value, position = decoder.raw_decode(content, gap.end())
        except RecursionError:
            raise reading.error(_TOO_DEEP) from None
        except ValueError as error:
            raise reading.error(_invalid(error), f"line {getattr(error, 'lineno', 1)}") from None
        yield value


def _invalid(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"This is not valid JSON ({error.msg.removesuffix(' at')}, at column {error.colno})."
    return "This JSON has a number with thousands of digits."


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each for each in level if isinstance(each, list | dict)]
        if not nested:
            return value
        level = [child for each in nested for child in (each.values() if isinstance(each, dict) else each)]
    raise BadRecord(_TOO_DEEP)


def dumps(value: Any) -> str:
    """One line. Written with `errors="backslashreplace"`, a lone surrogate becomes its JSON escape."""
    try:
        line = _ENCODER.encode(value)
    except ValueError:  # JSON has no NaN, which is how pandas says that a value is missing.
        line = _ENCODER.encode(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
    # These three end a line for some readers, although JSON allows them in a string.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
