"""Files with one token and its tag on each line, and a blank line between texts."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from medner_jax.formats.annotated.tagged import Tagged, entities_of, parse_tag, scheme_of
from medner_jax.formats.reading import BadRecord, Reading, checked_text
from medner_jax.records import Document

Line = tuple[int, str]

_GAP = re.compile(r"[ \t]+")  # Not str.split, because the token can be an ideographic or no-break space.
_COMMENT = re.compile(r"-DOCSTART-|# \w+ ?[=:]")
_UNMISTAKABLE_TAG = re.compile(r"[ \t](O|[BIMESLU][-_]\S+)(\s|$)", re.IGNORECASE)
_TAGGED_CHARACTER = re.compile(r".\d?[ \t](O|[BIMESLU][-_]\S+)\s*")
_SAMPLE_LINES = 500
UNREVIEWED_MARK = "# reviewed = false"
"""The comment line that is written above each machine-labelled text."""


def looks_like_conll(lines: Iterable[str]) -> bool:
    lines = list(lines)
    # Require one clear tag, because a single letter at the end of a line may be a vitamin (B) or a sex (M).
    return _detect_columns(lines) is not None and any(map(_UNMISTAKABLE_TAG.search, lines))


def has_tagged_characters(lines: Sequence[str]) -> bool:
    """Return whether nearly every line is one character and a tag, and some tags have a type.

    This is a stricter test than `looks_like_conll`. Ordinary text does not pass it.
    """
    filled = [line for line in lines if line.strip() and not _COMMENT.match(line)]
    tagged = list(filter(None, map(_TAGGED_CHARACTER.fullmatch, filled)))
    return len(tagged) > 0.9 * len(filled) and any(match[1] != "O" for match in tagged)


def read_conll(lines: Iterable[Line], reading: Reading) -> list[Document]:
    lines = list(lines)
    blocks, unreviewed = (
        list(_blocks(lines)),
        {n + 1 for n, line in lines if line.strip("\ufeff \t\r\n") == UNREVIEWED_MARK},
    )
    shape = _detect_columns([line for _, line in itertools.islice(itertools.chain(*blocks), _SAMPLE_LINES)])
    if blocks and shape is None:
        raise reading.error("These are not lines of a token and its tag, such as `头 B-symptom`.")
    width, tag_column = shape or (2, 1)
    placed = ((f"line {block[0][0]}", block) for block in blocks)
    sequences = list(reading.each(placed, lambda block: _parse_block(block, width, tag_column)))
    scheme = scheme_of([sequence for _, sequence in sequences])
    numbered = bool(sequences) and all(_has_position_digits(sequence.tokens) for _, sequence in sequences)

    def document(sequence: Tagged) -> Document:
        tokens = [token[0] for token in sequence.tokens] if numbered else sequence.tokens
        text, entities = entities_of(sequence._replace(tokens=tokens), scheme, reading)
        is_marked = bool(sequence.lines and sequence.lines[0] in unreviewed)
        return Document(checked_text(text), entities, awaits_review=is_marked)

    return [document for _, document in reading.each(sequences, document)]


def _blocks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    # Files joined with `cat` can have a byte-order mark at the start of each part.
    trimmed = (
        (n, (line[1:] if line[:1] == "\ufeff" and line[1:2] not in " \t" else line).rstrip()) for n, line in lines
    )
    for filled, block in itertools.groupby(trimmed, lambda line: bool(line[1]) and not _COMMENT.match(line[1])):
        if filled:
            yield list(block)


def _columns(line: str, width: int | None = None) -> list[str]:
    columns = _GAP.split(line)
    if columns[0]:
        return columns
    # The leading whitespace is either indentation or the token itself.
    indented = len(columns) - 1 == width if width else len(columns) > 2
    return columns[1:] if indented else ["\t" if line[:2] == "\t\t" else " ", *columns[1:]]


def _detect_columns(lines: Sequence[str]) -> tuple[int, int] | None:
    """Return the most common number of columns and the last column that mostly holds tags, or None."""
    rows = [_columns(line.rstrip()) for line in lines if line.strip() and not _COMMENT.match(line)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    for column in range(width - 1, 0, -1):
        if 2 * sum(len(row) == width and parse_tag(row[column]) is not None for row in rows) >= len(rows):
            return width, column
    return None


def _parse_block(block: Sequence[Line], width: int, tag_column: int) -> Tagged:
    tokens, tags = [], []
    for number, line in block:
        columns = _columns(line, width)
        if len(columns) != width:
            fault = "The token has no tag" if len(columns) == 1 else "The columns are uneven"
            raise BadRecord(f"{fault} ({len(columns)} here, and other lines have {width}).", place=f"line {number}")
        if (tag := parse_tag(columns[tag_column])) is None:
            raise BadRecord(
                f"Column {tag_column + 1} is not a tag such as O, B-drug or I_drug.", place=f"line {number}"
            )
        tokens.append(columns[0])
        tags.append(tag)
    if any(len(tag.spelt) == 1 and tag.kind != "O" for tag in tags) and any(len(tag.spelt) > 1 for tag in tags):
        number = next(n for (n, _), tag in zip(block, tags, strict=True) if len(tag.spelt) == 1 and tag.kind != "O")
        raise BadRecord("The tag has no entity type; write it like B-drug.", place=f"line {number}")
    return Tagged(tokens, tags, [number for number, _ in block])


def _has_position_digits(tokens: Sequence[str]) -> bool:
    """Return whether each token ends in its position within its word, as in the Weibo corpus: 口0 腔1."""
    return tokens[0].endswith("0") and all(len(token) > 1 and token[-1] in "0123456789" for token in tokens)
