"""Converting a file's span offsets to code points with an exclusive end. All offset-based formats use this module.

Tools differ in whether the end is inclusive, and in whether an emoji or a CRLF counts as one character or two. Each
convention is tested on the whole file, against the stored mentions and the lengths of the texts. If two fit equally
well but give different spans, an error asks the user to choose.
"""

import bisect
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from medner_jax.config import ReadConfig
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.records import Entity
from medner_jax.text import comparable

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")
_QUESTIONS = (
    ("whether ends are inclusive or exclusive", "--ends inclusive or --ends exclusive"),
    (
        "whether offsets after an emoji count code points or UTF-16 units",
        "--offset-unit code-points or --offset-unit utf-16",
    ),
    ("whether a CRLF line ending counts as one character or two", "--crlf one or --crlf two"),
)


class Convention(NamedTuple):
    ends: str
    offset_unit: str
    crlf: str


class Usual(NamedTuple):
    """The conventions that a format is known to use. Stored mentions can overrule them."""

    ends: tuple[str, ...] = ("exclusive",)
    offset_unit: tuple[str, ...] = ("code-points",)
    crlf: tuple[str, ...] = ("two",)


ANY = Usual(("exclusive", "inclusive"), ("code-points", "utf-16"), ("two", "one"))


class Mark(NamedTuple):
    """A span with the file's own offsets. If `end` is None, the span is as long as its mention."""

    start: int
    end: int | None
    label: str
    mention: str | None
    details: Mapping[str, Any]
    """Further arguments for the Entity."""


class Marked(NamedTuple):
    text: str
    marks: Sequence[Mark]
    usual: Usual
    stated: Convention | None = None
    """The offset convention that the record itself declares, if any."""
    from_doccano: bool = False


class _Fit(NamedTuple):
    spans: list[tuple[int, int] | None]
    matching: int
    exact: int


class OffsetReader:
    """Scores each offset convention on all of a file's records, and then reads each record with the best ones."""

    def __init__(self, records: Sequence[Marked], reading: Reading) -> None:
        self._reading = reading
        marked = [record for record in records if record.marks and not record.stated]
        usual = {c for kind in {record.usual for record in marked} for c in _conventions(kind, reading.options)}
        has_mentions = any(mark.mention is not None for record in marked for mark in record.marks)
        evidence = dict.fromkeys(_conventions(ANY, reading.options) if has_mentions else sorted(usual), (0, 0))
        for record in marked:
            for convention, fit in _try_conventions(record, list(evidence)).items():
                matching, exact = evidence[convention]
                evidence[convention] = (matching + fit.matching, exact + fit.exact)
        top = max(evidence.values(), default=None)
        best = [convention for convention in evidence if evidence[convention] == top]
        self._best = [convention for convention in best if convention in usual] or best

    def entities(self, record: Marked) -> tuple[Entity, ...]:
        if not record.marks:
            return ()
        fits = _try_conventions(record, [record.stated] if record.stated else self._best)
        (chosen, fit), *others = fits.items()
        for other, other_fit in others:
            if other_fit.spans != fit.spans:
                question, options = next(q for q, a, b in zip(_QUESTIONS, chosen, other, strict=True) if a != b)
                raise BadRecord(
                    f"Cannot tell {question}: both readings fit equally, and no stored mention settles it.",
                    f"Say which with {options}.",
                )
        entities = {}
        for mark, span in zip(record.marks, fit.spans, strict=True):
            if span is None:
                raise _bad_span_error(mark, record.text)
            entities[*span, mark.label] = Entity(*span, mark.label, record.text[span[0] : span[1]], **mark.details)
        self._reading.note("spans listed twice, counted once", len(record.marks) - len(entities))
        return tuple(entities.values())


def _conventions(usual: Usual, options: ReadConfig) -> Iterator[Convention]:
    stated = (options.ends, options.offset_unit, options.crlf)
    choices = (known if said == "auto" else (said,) for known, said in zip(usual, stated, strict=True))
    return itertools.starmap(Convention, itertools.product(*choices))


def _try_conventions(record: Marked, conventions: Sequence[Convention]) -> dict[Convention, _Fit]:
    has_astral, has_crlf = _detect_astral_and_crlf(record.text)
    found: dict[tuple[bool, bool, bool], _Fit] = {}
    fits = {}
    for convention in conventions:
        ends, unit, crlf = convention
        effect = (ends == "inclusive", has_astral and unit == "utf-16", has_crlf and crlf == "one")
        if effect not in found:
            found[effect] = _try_convention(record, *effect)
        fits[convention] = found[effect]
    return fits


def _try_convention(record: Marked, inclusive: bool, utf16: bool, crlf_once: bool) -> _Fit:
    text = record.text
    counted = file_offsets(text, utf16=utf16, crlf_once=crlf_once)

    def position(offset: int) -> int | None:
        index = bisect.bisect_left(counted, offset)
        return index if index < len(counted) and counted[index] == offset else None

    spans: list[tuple[int, int] | None] = []
    exact = 0
    for mark in record.marks:
        start = position(mark.start)
        if mark.end is not None:
            end = position(mark.end + inclusive)
        else:
            end = None if start is None else start + len(mark.mention or "")
        if start is None or end is None or not start < end <= len(text):
            spans.append(None)
        elif mark.mention is None or mark.mention == text[start:end]:
            spans.append((start, end))
            exact += 1
        else:
            # Tools may change a mention's case and spacing, and Label Studio writes a line break as a literal \n.
            alike = comparable(mark.mention.replace("\\n", "")) == comparable(text[start:end].replace("\\n", ""))
            spans.append((start, end) if alike else None)
    return _Fit(spans, len(spans) - spans.count(None), exact)


@functools.lru_cache(maxsize=4)  # The brat reader calls this once for each span of a text.
def file_offsets(text: str, *, utf16: bool, crlf_once: bool = False) -> Sequence[int]:
    """Map each code-point offset, including the end of the text, to the offset under the given convention."""
    if not (utf16 or crlf_once):
        return range(len(text) + 1)
    widths = [1 + (utf16 and character > "\uffff") for character in text]
    for pair in re.finditer("\r\n", text) if crlf_once else ():
        widths[pair.start() + 1] = 0
    offsets = [0, *itertools.accumulate(widths)]
    for pair in re.finditer("\r\n", text) if crlf_once else ():
        offsets[pair.start() + 1] -= 1  # The search then skips it, so no span begins or ends between CR and LF.
    return offsets


def depends_on_convention(text: str) -> bool:
    return any(_detect_astral_and_crlf(text))


@functools.lru_cache(maxsize=1)
def _detect_astral_and_crlf(text: str) -> tuple[bool, bool]:
    return bool(_ASTRAL.search(text)), "\r\n" in text


def _bad_span_error(mark: Mark, text: str) -> BadRecord:
    where = f"at {mark.start}" if mark.end is None else f"{mark.start}-{mark.end}"
    if mark.mention is None or not 0 <= mark.start < len(text):
        fault = f"is empty or does not fit in the text, which has {len(text)} characters"
    else:
        fault = "does not hold the mention stored with it"
    return BadRecord(f"The span {where} {fault}; offsets go stale when a text is edited.", "Correct the offsets.")
