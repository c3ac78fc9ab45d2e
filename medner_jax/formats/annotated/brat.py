"""Reading brat's standoff format: a text in `name.txt`, and its annotations in `name.ann`."""

import codecs
import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from medner_jax.formats.annotated.dialects import make_mark
from medner_jax.formats.annotated.items import Item, make_item
from medner_jax.formats.annotated.offsets import ANY, Mark, Marked, OffsetReader, Usual
from medner_jax.formats.decoding import lines, open_text
from medner_jax.formats.reading import BadRecord, Reading
from medner_jax.records import MAX_TEXT_LENGTH, Entity

_SPAN = re.compile(r"(T\S*)\s+(\S+)\s+(\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(.*))?", re.DOTALL)
_ATTRIBUTE = re.compile(r"[AM]\S*\s+(\S+)\s+(\S+)(?:\s+(\S+))?\s*")
_STATUS_OF = {"negation": "absent", "negated": "absent", "speculation": "uncertain"}
_BRAT = Usual(crlf=ANY.crlf)


def brat_item(path: Path, reading: Reading) -> Iterator[tuple[str, Item]]:
    """Yield the document of one brat pair. An empty `.ann` means unannotated: brat creates one for every new text."""
    text_path, spans_path = path.with_suffix(".txt"), path.with_suffix(".ann")
    if not text_path.is_file():
        raise reading.error(f"Its text, {text_path.name}, is not beside it.")
    with open_text(text_path, reading) as file:
        text = file.read(MAX_TEXT_LENGTH + 1)

    def annotation() -> tuple[Entity, ...] | None:
        with open_text(spans_path, reading) as file:
            filled = [(number, line.rstrip("\r\n")) for number, line in lines(file, reading) if not line.isspace()]
        with text_path.open("rb") as raw:
            has_mark = raw.read(3) == codecs.BOM_UTF8
        return _entities(text, filled, reading, has_mark=has_mark) if filled else None

    yield from reading.each(
        [("the text", text)], lambda text: make_item(text, {"id": path.stem})._replace(annotation=annotation)
    )


def _entities(text: str, numbered: list[tuple[int, str]], reading: Reading, *, has_mark: bool) -> tuple[Entity, ...]:
    attributes = _attributes(line for _, line in numbered)
    spans = []
    for number, line in numbered:
        if match := _SPAN.fullmatch(line):
            spans.append((number, match[1], match[3], _fragments(match[2], match[3], match[4], attributes[match[1]])))
        elif line[0] not in "AMREN#*":
            raise BadRecord(
                "This is not a brat line, such as `T1<tab>Symptom 0 2<tab>mention`.", place=f"line {number}"
            )
        elif line[0] not in "AM":
            reading.note("relations, events and notes, which are not read")
    if has_mark and _offsets_count_bom(text, [mark for *_, marks in spans for mark in marks]):
        for *_, marks in spans:
            marks[:] = [mark._replace(start=mark.start - 1, end=mark.end and mark.end - 1) for mark in marks]
    offsets = OffsetReader([Marked(text, [mark for *_, marks in spans for mark in marks], _BRAT)], reading)
    entities: dict[tuple[int, int, str], Entity] = {}
    problems = []
    for number, name, places, marks in spans:
        try:
            for entity in _join_fragments(
                offsets.entities(Marked(text, marks, _BRAT)),
                text,
                f"{name} is discontinuous ({places})",
                reading,
            ):
                entities[entity.start, entity.end, entity.label] = entity
        except BadRecord as problem:
            problems.append(BadRecord(problem.cause, problem.remedy, place=f"line {number}"))
    if len(problems) > 1:
        problems[0].cause += f" The document has {len(problems) - 1} more such spans."
    if problems:
        raise problems[0]
    return tuple(entities.values())


def _offsets_count_bom(text: str, marks: list[Mark]) -> bool:
    """Return whether the offsets count the byte-order mark, judging by which way fits more stored mentions.

    brat counts it as a character, but most scripts do not.
    """

    def fitting(counted: str) -> int:
        forms = (counted, counted.replace("\r\n", "\n"))
        return max(sum(form[mark.start : mark.end] == mark.mention for mark in marks) for form in forms)

    return fitting(f"\ufeff{text}") > fitting(text)


def _attributes(ann_lines: Iterable[str]) -> dict[str, dict[str, Any]]:
    attributes: dict[str, dict[str, Any]] = defaultdict(dict)
    for match in filter(None, map(_ATTRIBUTE.fullmatch, ann_lines)):
        name, target, value = match.groups()
        if name.lower() in _STATUS_OF and value is None:
            attributes[target]["status"] = _STATUS_OF[name.lower()]
        else:
            attributes[target][name] = value or True
    return attributes


def _fragments(label: str, places: str, mention: str | None, attributes: dict[str, Any]) -> list[Mark]:
    """Return a Mark for each fragment of a span. brat joins their mentions with one space, so split by length."""
    bounds = [tuple(map(int, place.split())) for place in places.split(";")]
    if len(bounds) == 1:
        return [make_mark(bounds[0][0], bounds[0][1], label, mention or None, attributes)]
    divisible = mention and sum(end - start + 1 for start, end in bounds) - 1 == len(mention)
    marks, position = [], 0
    for start, end in bounds:
        part = mention[position : position + end - start] if mention and divisible else None
        marks.append(make_mark(start, end, label, part, attributes))
        position += end - start + 1
    return [mark for mark in marks if mark.start != mark.end]


def _join_fragments(fragments: tuple[Entity, ...], text: str, fault: str, reading: Reading) -> tuple[Entity, ...]:
    if len(fragments) < 2:
        return fragments
    ordered = sorted(fragments, key=lambda fragment: fragment.start)
    start, end = ordered[0].start, max(fragment.end for fragment in ordered)
    covering = dataclasses.replace(ordered[0], end=end, text=text[start:end])
    # brat cannot store a line break in a span, so a mention that crosses one is written as fragments.
    if not any(text[left.end : right.start].strip() for left, right in itertools.pairwise(ordered)):
        return (covering,)
    choice = reading.options.discontinuous
    if choice == "refuse":
        raise BadRecord(f"{fault} and cannot be one span.", "Choose --discontinuous cover, split or skip.")
    reading.note(f"discontinuous spans ({choice})")
    return {"cover": (covering,), "split": fragments, "skip": ()}[choice]
