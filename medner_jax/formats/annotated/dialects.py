"""The JSON formats that differ only in field names and conventions, described as data."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from medner_jax.formats.annotated.offsets import ANY, Convention, Mark, Marked, Usual
from medner_jax.formats.reading import BadRecord
from medner_jax.records import DETAIL_TYPES


class Dialect(NamedTuple):
    """The keys that a format uses for a span, and its usual offset conventions."""

    start: str
    end: str | None
    label: str
    mention: str | None
    usual: Usual


_BROWSER = Usual(offset_unit=ANY.offset_unit, crlf=ANY.crlf)  # doccano's units depend on its settings.
_TRIPLE = Dialect("0", "1", "2", None, _BROWSER)
_CLUENER = Usual(ends=("inclusive",))
DIALECTS = {
    "native": Dialect("start", "end", "label", "text", Usual()),
    "native, with type": Dialect("start", "end", "type", "text", Usual(ends=ANY.ends)),
    "CMeEE": Dialect("start_idx", "end_idx", "type", "entity", Usual(ends=ANY.ends)),
    "CCKS2019": Dialect("start_pos", "end_pos", "label_type", None, Usual()),
    "ChineseBLUE": Dialect("offset", None, "type", "mention", Usual()),
    "doccano": Dialect("start_offset", "end_offset", "label", None, _BROWSER),
}
_MENTIONS = ("text", "entity", "mention", "word")
SPAN_LISTS = ("entities", "mention_data", "label", "labels", "spans")
STATED_OFFSETS = "offset_unit"
"""The key in which a record states its offset unit. Our doccano output writes it for texts where the unit matters."""

_JSON_TYPES: dict[str, Any] = {name: int | float if kind is float else kind for name, kind in DETAIL_TYPES.items()}


def holds_spans(value: Any) -> bool:
    """Return whether the value holds spans, rather than being empty or a list of categories."""
    parts = list(value.values()) if isinstance(value, dict) else value
    return isinstance(parts, list) and bool(parts) and isinstance(parts[0], list | dict)


def span_list_key(record: Mapping[str, Any]) -> str | None:
    """Return the key that holds the record's spans, or None if the record is not annotated."""
    present = [key for key in SPAN_LISTS if isinstance(record.get(key), list | dict)]
    filled = [key for key in present if holds_spans(record[key])] or [key for key in present if record[key]]
    if filled and not record.get("entities", True) and "entities" in present:
        if holds_spans(record[filled[0]]):
            raise BadRecord(f"`entities` is empty, but `{filled[0]}` holds spans.", "Remove one of the two keys.")
        return "entities"
    return next(iter(filled or present), None)


def read_spans(text: str, record: Mapping[str, Any], key: str) -> Marked:
    spans, stated_unit = record[key], record.get(STATED_OFFSETS)
    if isinstance(spans, dict):
        return Marked(text, list(_cluener_marks(spans)), _CLUENER)
    dialects = [_dialect_of(span) for span in spans]
    marks = [_parse_span(span, dialect) for span, dialect in zip(spans, dialects, strict=True)]
    usual = dialects[0].usual if dialects else Usual()
    stated = Convention("exclusive", stated_unit, "two") if stated_unit in ANY.offset_unit else None
    return Marked(text, marks, usual, stated, key in ("label", "labels") or DIALECTS["doccano"] in dialects)


def _dialect_of(span: Any) -> Dialect:
    if isinstance(span, list) and len(span) == 3:
        return _TRIPLE
    for dialect in DIALECTS.values() if isinstance(span, dict) else ():
        if dialect.start in span and dialect.label in span and (dialect.end or dialect.mention) in span:
            return dialect
    raise BadRecord('A span is in no known form. The native one is {"start": 0, "end": 2, "label": "symptom"}.')


def _parse_span(span: Any, dialect: Dialect) -> Mark:
    rest = dict(zip("012", span, strict=True)) if dialect is _TRIPLE else dict(span)
    start, label = rest.pop(dialect.start), rest.pop(dialect.label)
    end = offset(rest.pop(dialect.end)) if dialect.end else None
    mention = next((rest.pop(key) for key in (dialect.mention, *_MENTIONS) if key in rest), None)
    return make_mark(start, end, label, mention, rest)


def _cluener_marks(by_label: dict) -> Iterator[Mark]:
    for label, mentions in by_label.items():
        if not isinstance(mentions, dict) or not all(isinstance(places, list) for places in mentions.values()):
            raise BadRecord("The labels are not in CLUENER's form, {type: {mention: [[start, end]]}}.")
        for mention, places in mentions.items():
            for place in places:
                if not isinstance(place, list) or len(place) != 2:
                    raise BadRecord("A mention's place is not a [start, end] pair.")
                yield make_mark(place[0], place[1], label, mention, {})


def make_mark(start: Any, end: Any, label: Any, mention: Any, rest: Mapping[str, Any]) -> Mark:
    """Validate a span and return its Mark. Keys of `rest` become Entity attributes if they fit, or else `fields`."""
    if not isinstance(label, str) or not label.strip() or not label.strip().isprintable():
        raise BadRecord("A span's label is missing, or is not a name.", "Write each label as a name, such as drug.")
    if not isinstance(mention, str | None):
        raise BadRecord("A span's mention is not a string.")
    details = {key: value for key, value in rest.items() if isinstance(value, _JSON_TYPES.get(key, ()))}
    fields = {key: value for key, value in rest.items() if key not in details and value is not None}
    return Mark(
        offset(start),
        None if end is None else offset(end),
        label.strip(),
        mention,
        details | {"fields": fields},
    )


def offset(value: Any) -> int:
    """Parse an offset. It may be an int, a whole float or a string, as in spreadsheets and ChineseBLUE."""
    if isinstance(value, str) and len(value) < 20 and value.strip().removesuffix(".0").isdecimal():
        return int(value.strip().removesuffix(".0"))
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise BadRecord("A span's offset is not a whole number.")
