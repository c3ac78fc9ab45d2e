"""Converting token tags to entities. The scheme (BIO, IOB1, BIOES, BMES or BILOU) is inferred from the whole file."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.records import Entity

Scheme = Literal["BIO", "IOB1", "BIOES"]

_TAG = re.compile(r"([BIMESLU])(?:[-_](\S.*))?", re.IGNORECASE)
_KINDS = {"M": "I", "L": "E", "U": "S"}
_AS_BEGIN = "Correct the tags, or pass --stray-tags begin to start or end an entity at each such place."


class Tag(NamedTuple):
    kind: str
    label: str
    spelt: str


OUTSIDE = Tag("O", "", "O")


class Tagged(NamedTuple):
    tokens: Sequence[str]
    tags: Sequence[Tag]
    lines: Sequence[int] | None = None
    """The line number of each token, if the file has one token per line."""


@functools.lru_cache(maxsize=4096)
def parse_tag(spelt: str, default_label: str = "entity") -> Tag | None:
    """Parse a tag such as B-drug, or return None if it is not one. A tag without a type gets `default_label`."""
    if spelt in ("O", "o"):
        return OUTSIDE
    if not (match := _TAG.fullmatch(spelt)):
        return None
    kind = match[1].upper()
    return Tag(_KINDS.get(kind, kind), match[2] or default_label, spelt)


def scheme_of(sequences: Sequence[Tagged]) -> Scheme:
    kinds = {tag.kind for sequence in sequences for tag in sequence.tags}
    if "E" in kinds:
        return "BIOES"
    # IOB1 uses B only between adjacent entities of the same type.
    pairs = (pair for sequence in sequences for pair in itertools.pairwise((OUTSIDE, *sequence.tags)))
    return (
        "BIO" if "S" in kinds or any(tag.kind == "B" and tag.label != before.label for before, tag in pairs) else "IOB1"
    )


def parse_tags(spelt: Sequence[object], default_label: str = "entity") -> list[Tag]:
    tags = [parse_tag(tag, default_label) if isinstance(tag, str) else None for tag in spelt]
    if None in tags:
        raise BadRecord(f"Tag {tags.index(None) + 1} is not a tag such as O, B-drug or I_drug.")
    return [tag for tag in tags if tag]


def entities_of(sequence: Tagged, scheme: Scheme, reading: Reading) -> tuple[str, tuple[Entity, ...]]:
    """Join the tokens without spaces, and return that text and its entities."""
    text = "".join(sequence.tokens)
    offsets = [0, *itertools.accumulate(map(len, sequence.tokens))]
    spans = ((offsets[first], offsets[after], label) for first, after, label in _spans(sequence, scheme, reading))
    return text, tuple(Entity(start, end, label, text[start:end]) for start, end, label in spans if start < end)


def _spans(sequence: Tagged, scheme: Scheme, reading: Reading) -> Iterator[tuple[int, int, str]]:
    first, before = 0, OUTSIDE
    for index, tag in enumerate((*sequence.tags, OUTSIDE)):
        if tag is OUTSIDE and before is OUTSIDE:
            continue
        is_open, goes_on = before.kind in "BI", tag.kind in "IE"
        if not (is_open and goes_on and tag.label == before.label):
            if (goes_on and scheme != "IOB1") or (is_open and scheme == "BIOES"):
                _report_stray_tag(sequence, index, before, scheme, reading)
            if before is not OUTSIDE:
                yield first, index, before.label
            first = index
        before = tag


def _report_stray_tag(sequence: Tagged, index: int, before: Tag, scheme: Scheme, reading: Reading) -> None:
    if reading.options.stray_tags == "begin":
        reading.note("stray tags taken as an entity's border")
        return
    at = min(index, len(sequence.tags) - 1)
    if index > at:
        fault = f"the text ends on {before.spelt}"
    else:
        fault = f"{sequence.tags[at].spelt} {f'follows {before.spelt}' if at else 'comes first'}"
    where = "" if sequence.lines else f" at token {at + 1}"
    rule = "starts entities with B" if scheme == "BIO" else "starts entities with B and ends them with E"
    raise BadRecord(
        f"Illegal tag sequence{where}: {fault}, in a file that otherwise {rule}.",
        _AS_BEGIN,
        place=f"line {sequence.lines[at]}" if sequence.lines else None,
    )
