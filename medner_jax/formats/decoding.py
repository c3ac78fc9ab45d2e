"""From bytes to lines of text."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import charset_normalizer

from medner_jax.formats.reading import Reading

STANDARD_INPUT = Path("-")
MAX_RECORD_LENGTH = 32 * 2**20

_SAMPLE_BYTES = 2**20
_OPENING_BYTES = 2**14
_ENCODINGS = ["utf_8", "gb18030", "utf_16"]
_NAME_IT = "Name its encoding with --encoding, or save it as UTF-8."


class _Rejoined(io.RawIOBase):
    """The sampled bytes and then the rest, since a pipe cannot be wound back."""

    def __init__(self, sample: bytes, rest: BinaryIO) -> None:
        self._sample, self._rest = io.BytesIO(sample), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._sample.readinto(buffer) or self._rest.readinto(buffer)  # type: ignore[attr-defined]


@contextmanager
def open_text(path: Path, reading: Reading) -> Iterator[TextIO]:
    """Strictly decoded, without its byte-order mark, and with its line endings as they are."""
    with open_sampled(path, reading) as (file, _):
        yield file


@contextmanager
def open_sampled(path: Path, reading: Reading) -> Iterator[tuple[TextIO, str]]:
    """The same, with a copy of how the text begins."""
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
        encoding = reading.options.encoding or _encoding_of(sample, reading)
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        sample = sample.removeprefix("\ufeff".encode("gb18030"))
        try:
            text = io.TextIOWrapper(io.BufferedReader(_Rejoined(sample, file)), encoding, newline="")
            yield text, sample[:_OPENING_BYTES].decode(encoding, "ignore")
        except UnicodeError:
            raise reading.error(f"Part of the file is not valid {encoding.removesuffix('-sig')}. {_NAME_IT}") from None


def _encoding_of(sample: bytes, reading: Reading) -> str:
    if len(sample) == _SAMPLE_BYTES:
        # Cutting at a line end or a quote, at an even length, splits no character in these encodings.
        last = max(sample.rfind(b"\n"), sample.rfind(b'"'))
        sample = sample[: last + last % 2] if last > 0 else sample
    match = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise reading.error(f"This is not text in UTF-8, GB18030 or UTF-16. {_NAME_IT}")
    return match.encoding


def lines(file: TextIO, reading: Reading, *, first: int = 1) -> Iterator[tuple[int, str]]:
    """Numbered lines, with their endings. Only LF, CR and CRLF end a line."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_LENGTH + 1), ""), start=first):
        require_within_limit(line, number, reading)
        yield number, line


def require_within_limit(line: str, number: int, reading: Reading) -> None:
    if len(line) > MAX_RECORD_LENGTH:
        raise reading.error(f"The line is longer than the limit of {MAX_RECORD_LENGTH:,} characters.", f"line {number}")
