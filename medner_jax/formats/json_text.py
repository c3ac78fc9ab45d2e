"""JSON Lines, JSON arrays and single JSON objects, as a stream of records."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from medner_jax.formats.decoding import lines, require_within_limit
from medner_jax.formats.reading import BadRecord, Reading

MAX_DEPTH = 64
MAX_FILE_LENGTH = 512 * 2**20
"""The limit in characters for a file that is one JSON value. JSON Lines has no such limit."""

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str)
_TOO_DEEP = f"The JSON is nested deeper than the limit of {MAX_DEPTH} levels."
_SAVE_AS_LINES = "Save it as JSON Lines, one record to a line."


def json_records(file: TextIO, reading: Reading, *, by_line: bool) -> Iterator[tuple[str, Any]]:
    """Yield each record with its location.

    The first line shows whether the file is JSON Lines. If that line is not valid JSON by itself, `by_line` decides.
    """
    number, first = 1, file.readline(MAX_FILE_LENGTH + 1)
    while first.isspace():
        number, first = number + 1, file.readline(MAX_FILE_LENGTH + 1)
    opening = first.strip()
    if opening[:1] == "{" and len(opening) > 1 and (by_line or _is_valid_json(opening)):
        # In a .json file the first line may hold a whole corpus, so the line limit applies only to later lines.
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
        yield from reading.each(((f"record {n}", record) for n, record in enumerate(records, start=1)), _check_depth)


def _is_valid_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(line: str) -> Any:
    try:
        # Not strict, because people type literal tabs into strings.
        value = json.loads(line.lstrip("\ufeff"), strict=False)
    except RecursionError:
        raise BadRecord(_TOO_DEEP) from None
    except ValueError as error:
        raise BadRecord(_describe_json_error(error)) from None
    return value if line.count("[") + line.count("{") <= MAX_DEPTH else _check_depth(value)


def _values(content: str, reading: Reading) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(strict=False), 0
    while (gap := _BETWEEN_VALUES.match(content, position)) and gap.end() < len(content):
        try:
            value, position = decoder.raw_decode(content, gap.end())
        except RecursionError:
            raise reading.error(_TOO_DEEP) from None
        except ValueError as error:
            raise reading.error(_describe_json_error(error), f"line {getattr(error, 'lineno', 1)}") from None
        yield value


def _describe_json_error(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"This is not valid JSON ({error.msg.removesuffix(' at')}, at column {error.colno})."
    return "This JSON has a number with thousands of digits."


def _check_depth(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each for each in level if isinstance(each, list | dict)]
        if not nested:
            return value
        level = [child for each in nested for child in (each.values() if isinstance(each, dict) else each)]
    raise BadRecord(_TOO_DEEP)


def dumps(value: Any) -> str:
    """Serialise a value as one line of JSON.

    Write the result with `errors="backslashreplace"`, which turns a lone surrogate into its JSON escape.
    """
    try:
        line = _ENCODER.encode(value)
    except ValueError:  # JSON has no NaN, which pandas uses for missing values. Write null instead.
        line = _ENCODER.encode(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
    # JSON allows these three characters in a string, but some readers treat them as line breaks.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
