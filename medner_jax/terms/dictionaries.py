"""Reading dictionaries and rule files. Each line has a term or pattern, its type and an optional concept."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.formats.decoding import read_whole_text
from medner_jax.formats.reading import Reading
from medner_jax.terms.lexicon import Lexicon, Term, lookup_key
from medner_jax.terms.rows import TermRow, is_entry, read_rows, strip_frequency

MAX_TERM_LENGTH = 200

_FORBIDDING = ("-", "O", "－", "–", "—", "——")
HEADINGS = (
    {
        "term",
        "word",
        "entity",
        "text",
        "name",
        "pattern",
        "regex",
        "词",
        "词语",
        "词条",
        "术语",
        "实体",
        "名称",
        "规则",
    },
    {"type", "label", "category", "tag", "类型", "类别", "分类", "标签", "实体类型"},
)
_CONCEPT_HEADING = re.compile("concept|code|icd|cui|snomed|norm|standard|概念|编码|代码|标准|规范|归一")
_ASIDE_HEADING = re.compile(
    "remark|note|comment|count|freq|weight|source|备注|说明|注释|频|次数|数量|权重|来源|审核|状态|是否|类型"
)
_NO_CONCEPT = ("", "-", "--", "—", "/", "?", "无", "暂无", "na", "n/a", "#n/a", "nan", "null", "none")
_HEAD_IT = "Give the file a header such as term, type, concept, and call any other column a remark or a count."
NUMBER = re.compile(r"[\d.]+")


class Entry(NamedTuple):
    place: str
    words: str
    term: Term


def read_dictionary(paths: Sequence[str | Path], untyped: str | None = None) -> Lexicon:
    """Read dictionary files into one Lexicon. If several files list a term, the last one wins.

    `untyped` is the type to give to terms that have none.
    """
    terms: dict[str, Term] = {}
    for path in paths:
        terms |= read_terms(path, untyped)
    if not terms:
        raise MednerError(
            f"{', '.join(map(str, paths))} holds no terms. Write a term, a tab and its type on each line."
        )
    return Lexicon(terms)


def read_terms(path: str | Path, untyped: str | None = None) -> dict[str, Term]:
    terms: dict[str, Term] = {}
    places: dict[str, str] = {}
    for place, words, term in read_entries(path, untyped=untyped):
        if not 0 < len(key := lookup_key(words)) <= MAX_TERM_LENGTH:
            raise MednerError(f"{path}, {place}: A term must have from 1 to {MAX_TERM_LENGTH} visible characters.")
        earlier = terms.get(key, term)
        if earlier.label != term.label or len({earlier.concept, term.concept} - {None}) > 1:
            raise MednerError(
                f"{path}, {place}: This term has another type or concept at {places[key]}, and a dictionary cannot "
                "choose between them. Keep one."
            )
        terms[key], places[key] = (term if term.concept else earlier), place
    return terms


def read_entries(path: str | Path, *, untyped: str | None = None, patterns: bool = False) -> Iterator[Entry]:
    """Yield the entries of a dictionary, or of a rule file if `patterns` is true.

    A pattern may contain commas, quotes and spaces, so only a tab or the end of a workbook cell ends it.
    """
    reading = Reading(path, ReadConfig())
    rows = read_rows(reading, lambda rows: _split_plain(rows, reading, untyped), only_tabs=patterns)
    stripped = ((place, [cell.strip() for cell in cells]) for place, cells in _close_gaps(rows))
    filled = ((place, cells) for place, cells in stripped if any(cells) and not cells[0].startswith("#"))
    header: list[str] = []
    for place, cells in filled:
        words, label, concept = [*cells, "", ""][:3]
        if label.lower() in HEADINGS[1] or (not label and words.lower() in HEADINGS[0]):
            header = cells
            continue
        if len(header) > 2:
            concept = _find_concept(header, cells, reading, place)
            cells = cells[:3] + cells[len(header) :]
        elif re.fullmatch(r"\d+|0\.\d+", concept) and label and not NUMBER.fullmatch(label):
            raise reading.error(f"The third column has a number that may be a count or a code. {_HEAD_IT}", place)
        if not label or NUMBER.fullmatch(label):
            if not untyped or (concept and not label):
                found = "a number where its type should be" if label else "no type"
                other_way = "" if patterns else ", or give a list's one type with --dictionary-type"
                raise reading.error(f"This entry has {found}. Put a tab and the type after it{other_way}.", place)
            label, concept = untyped, ""
        if not words or any(cells[3:]):
            raise reading.error("An entry is a term, its type and perhaps a concept, with a tab between them.", place)
        yield Entry(
            place,
            words,
            Term(None if label in _FORBIDDING else label, None if concept.lower() in _NO_CONCEPT else concept),
        )


def _find_concept(header: Sequence[str], cells: Sequence[str], reading: Reading, place: str) -> str:
    """Return the row's concept, using the header to find its column. Raise if the header is ambiguous.

    Terms with the same concept are counted as one finding, so a remark or a count must never be read as a concept.
    """
    filled = [(name.lower(), cell) for name, cell in zip(header[2:], cells[2:], strict=False) if cell]
    is_unclear = any(bool(_CONCEPT_HEADING.search(name)) == bool(_ASIDE_HEADING.search(name)) for name, _ in filled)
    filled = [(name, cell) for name, cell in filled if _CONCEPT_HEADING.search(name)]
    if is_unclear or len(filled) > 1:
        raise reading.error(f"The header does not show which column is the concept, if any. {_HEAD_IT}", place)
    return filled[0][1] if filled else ""


def _split_plain(rows: Sequence[TermRow], reading: Reading, untyped: str | None) -> list[TermRow]:
    if untyped:
        return [TermRow(place, [strip_frequency(line)]) for place, (line,) in rows]
    rows = [TermRow(place, re.split(r"\s*[,，]\s*|\s+", line.strip())) for place, (line,) in rows]
    if unclear := next((row for row in rows if len(row.cells) > 2), None):
        raise reading.error("This line has no tab, so it is not clear where the term ends. Use tabs.", unclear.place)
    return rows


def _close_gaps(rows: Sequence[TermRow]) -> Iterator[TermRow]:
    """Remove the empty cells that appear when people align columns with several tabs.

    A row is changed only if the cell after the gap is used as a type on some line.
    """
    types = {cells[1].strip() for _, cells in rows if len(cells) > 1}
    # Under a header with more columns, an empty cell is really empty.
    has_wide_header = any(len(cells) > 3 and cells[1].strip().lower() in HEADINGS[1] for _, cells in rows[:1])
    for place, cells in rows:
        rest = [cell.strip() for cell in cells[1:] if cell.strip()]
        yield TermRow(place, [cells[0], *rest] if rest and rest[0] in types and not has_wide_header else cells)


def is_plain_entry(words: str, label: str) -> bool:
    """Return whether a line with this term, a tab and this label would be read back as the same entry."""
    words, is_type = (
        words.strip(),
        not (NUMBER.fullmatch(label) or label in _FORBIDDING or label.lower() in HEADINGS[1]),
    )
    return is_type and words.isprintable() and 0 < len(lookup_key(words)) <= MAX_TERM_LENGTH and words[0] not in '#"'


def with_terms(path: Path, terms: Mapping[str, str]) -> str:
    """Return the dictionary file's contents, including comments, with these terms appended."""
    earlier = read_whole_text(path) if path.exists() else ""
    if any("\t" not in entry.strip() for entry in filter(is_entry, earlier.splitlines())):
        raise MednerError(
            f"{path} has no tabs between its terms and types, so entries with tabs cannot join it. Use tabs."
        )
    ending = "\r\n" if "\r\n" in earlier else "\n"
    earlier += ending if earlier and not earlier.endswith(("\n", "\r")) else ""
    return earlier + "".join(f"{words}\t{label}{ending}" for words, label in terms.items())
