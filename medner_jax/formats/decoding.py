"""Detecting a file's encoding, and reading it as lines of text."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import charset_normalizer

from medner_jax.config import ReadConfig
from medner_jax.formats.reading import Reading

STANDARD_INPUT = Path("-")
MAX_RECORD_LENGTH = 32 * 2**20

_SAMPLE_BYTES = 2**20
_OPENING_BYTES = 2**14
_CHINESE = "[\u4e00-\u9fff]"
_CHINESE_PHRASE = re.compile(f"(?<![^\0-\x7f])[\ufeff\u3000-\u303f\uff00-\uffef]?{_CHINESE}{{4}}")
_RARE_LETTERS = re.compile("[\u0250-\u0390\u03ca-\u07ff\U00020000-\U0010ffff]|[\xc0-\u03c9]{2}")


class _ReplayedStream(io.RawIOBase):
    """A stream that returns the sampled bytes and then the rest of the file, because a pipe cannot be rewound."""

    def __init__(self, sample: bytes, rest: BinaryIO) -> None:
        self._sample, self._rest = io.BytesIO(sample), rest
        self.line_ends = 0
        """The number of line feeds read so far."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._sample.readinto(buffer) or self._rest.readinto(buffer)  # type: ignore[attr-defined]
        self.line_ends += bytes(buffer[:size]).count(b"\n")
        return size


@contextmanager
def open_text(path: Path, reading: Reading) -> Iterator[TextIO]:
    """Open a text file with strict decoding. The byte-order mark is removed, and line endings are kept unchanged."""
    with open_sampled(path, reading) as (file, _):
        yield file


@contextmanager
def open_sampled(path: Path, reading: Reading) -> Iterator[tuple[TextIO, str]]:
    """Open a file as `open_text` does, and also yield the start of its text, for detecting the format."""
    with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
        encoding = reading.options.encoding or _encoding_of(sample)
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        raw = _ReplayedStream(sample := sample.removeprefix("\ufeff".encode("gb18030")), file)
        try:
            text = io.TextIOWrapper(io.BufferedReader(raw), encoding, newline="")
            yield text, sample[:_OPENING_BYTES].decode(encoding, "ignore")
        except UnicodeError as error:
            unread = error.object[error.start :] if isinstance(error, UnicodeDecodeError) else b""
            raise reading.error(
                f"This is not valid {encoding.removesuffix('-sig')}. The file may be cut short, mix encodings, or "
                "not be text. Mend the line, name the encoding with --encoding, or save the file as UTF-8.",
                "line {}".format(raw.line_ends - unread.count(b"\n") + 1),
            ) from None


def _encoding_of(sample: bytes) -> str:
    """Guess the encoding. If none fits, return the likeliest, so that strict decoding reports the faulty line."""
    if len(sample) == _SAMPLE_BYTES and (last := sample.rfind(b"\n")) > 0:
        sample = sample[: last + last % 2]  # Cutting here splits no character in UTF-8, GB18030 or UTF-16.
    possible = _possible_encodings(sample)
    match = charset_normalizer.from_bytes(sample, cp_isolation=possible, threshold=1.0).best()
    return match.encoding if match else possible[0]


def _possible_encodings(sample: bytes) -> list[str]:
    """Return the candidate encodings, given that the text should be Chinese.

    A short text is often valid in both UTF-8 and GB18030, and charset_normalizer does not know which language to
    expect.
    """
    as_utf8 = sample.decode("utf-8", "replace")
    is_valid = "\ufffd" not in as_utf8
    if _CHINESE_PHRASE.search(as_utf8) or (is_valid and re.search(_CHINESE, as_utf8)):
        return ["utf_8"]
    is_short_gbk = is_valid and len(sample) < 100 and _RARE_LETTERS.search(as_utf8)
    return ["gb18030"] if is_short_gbk else ["gb18030", "utf_8", "utf_16"]


def lines(file: TextIO, reading: Reading, *, first: int = 1) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, keeping the line ending. Only LF, CR and CRLF end a line."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_LENGTH + 1), ""), start=first):
        require_within_limit(line, number, reading)
        yield number, line


def require_within_limit(line: str, number: int, reading: Reading) -> None:
    if len(line) > MAX_RECORD_LENGTH:
        raise reading.error(f"The line is longer than the limit of {MAX_RECORD_LENGTH:,} characters.", f"line {number}")


def read_whole_text(path: Path) -> str:
    with open_text(path, Reading(path, ReadConfig())) as file:
        return file.read()
