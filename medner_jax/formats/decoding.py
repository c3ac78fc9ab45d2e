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
_NAME_IT = "name the encoding with --encoding, or save the file as UTF-8."
# These match a sample that was read as UTF-8, where each invalid byte has become a lone surrogate.
_CHINESE_LINE = re.compile("^(?!.*[\udc80-\udcff]).*[\u4e00-\u9fff]", re.MULTILINE)
_BROKEN_LINE = re.compile("^.*[\udc80-\udcff]", re.MULTILINE)
_UTF8_START = re.compile("\ufeff|[\0-\x7f]*[\u4e00-\u9fff]{4}")
_GBK_READ_AS_UTF8 = re.compile("[\u0250-\u0390\u03ca-\u07ff\U00020000-\U0010ffff]|[\xa1-\u03c9]{2}|^[\xa1-\u03c9]$")
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]")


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
        encoding = reading.options.encoding or _encoding_of(sample, reading)
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        raw = _ReplayedStream(sample := sample.removeprefix("\ufeff".encode("gb18030")), file)
        try:
            text = io.TextIOWrapper(io.BufferedReader(raw), encoding, newline="")
            yield text, sample[:_OPENING_BYTES].decode(encoding, "ignore")
        except UnicodeError as error:
            unread = error.object[error.start :] if isinstance(error, UnicodeDecodeError) else b""
            raise reading.error(
                f"This is not valid {encoding.removesuffix('-sig')}. The file may be cut short, mix encodings, or "
                f"not be text. Mend the line, {_NAME_IT}",
                "line {}".format(raw.line_ends - unread.count(b"\n") + 1),
            ) from None


def _encoding_of(sample: bytes, reading: Reading) -> str:
    """Guess the encoding. A damaged file gets that of its other lines, so that strict decoding names the faulty one."""
    if len(sample) == _SAMPLE_BYTES and (last := sample.rfind(b"\n")) > 0:
        sample = sample[: last + last % 2]  # Cutting here splits no character in UTF-8, GB18030 or UTF-16.
    possible = _possible_encodings(sample.decode("utf-8", "surrogateescape"), reading)
    match = charset_normalizer.from_bytes(sample, cp_isolation=possible, threshold=1.0).best()
    encoding = match.encoding if match else possible[0]
    text = sample.decode(encoding, "replace") if encoding == "gb18030" else ""
    # Big5 is valid GB18030 too, but much of it then falls in Unicode's private use area.
    if 20 * len(_PRIVATE_USE.findall(text)) > len(sample) - len(text) or (text and not match and "\ufffd" not in text):
        raise reading.error(f"This is not text in UTF-8, GB18030 or UTF-16. If it is in Big5 or another, {_NAME_IT}")
    return encoding


def _possible_encodings(as_utf8: str, reading: Reading) -> list[str]:
    """Return the candidate encodings, given that the text should be Chinese.

    Short lines are often valid in both UTF-8 and GB18030, and charset_normalizer does not know which language to
    expect. But a line of GB18030 almost never reads as Chinese in UTF-8.
    """
    chinese, broken = list(_CHINESE_LINE.finditer(as_utf8)), _BROKEN_LINE.findall(as_utf8)
    if not broken:
        is_gbk = len(as_utf8) < 100 and not re.search("[\u4e00-\u9fff]", as_utf8) and _GBK_READ_AS_UTF8.search(as_utf8)
        return ["gb18030" if is_gbk else "utf_8"]
    if len(chinese) >= len(broken) or _UTF8_START.match(as_utf8):
        return ["utf_8"]
    if chinese and "\0" not in as_utf8:  # UTF-16 has zero bytes, and its lines do not end at these bytes.
        place = "line {}".format(as_utf8.count("\n", 0, chinese[0].start()) + 1)
        raise reading.error(
            f"This line is UTF-8, but most are not. The file may mix encodings. Mend it, {_NAME_IT}", place
        )
    return ["gb18030", "utf_16"]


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
