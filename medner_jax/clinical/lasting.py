"""Which finding each duration belongs to."""

import re

from medner_jax.clinical.outline import Outline
from medner_jax.clinical.scopes import CLAUSE

_OWN = re.compile(r"a[^Fdra]*+[dr]|(?P<duration>[dr])")  # After an act (吃了三天), it is the act that lasted.
_MAY_MATTER = re.compile("[Fdr]")
_ALONE = re.compile(r"[fyOAwil]{0,6}+[dr][fo.]{0,3}+[,;?]")


def link_durations(outline: Outline) -> None:
    """One in the finding's clause; else one that stands alone in the next; else the sentence's latest, if it holds."""
    symbols = outline.symbols
    if "d" not in symbols and "r" not in symbols:
        return
    running = None
    for clause in CLAUSE.finditer(symbols):
        if running is None and not _MAY_MATTER.search(clause[0]):
            continue
        findings = outline.within(*clause.span())
        own = [found.start() for found in _OWN.finditer(symbols, *clause.span()) if found["duration"]]
        if any(mark in clause[0] for mark in "wTbgpa"):  # Time has moved on: 咳嗽3天，今天发烧.
            running = None
        if findings and not own and clause[0][-1] == "," and _ALONE.match(symbols, clause.end()):
            own = [lone_duration(symbols, clause.end())]
        # 咳嗽5天发热1天 puts each after its findings, and 5天咳嗽1天发热 before them.
        leading, index = bool(own and findings and own[0] < findings[0].place), 0
        for finding in findings:
            while index + 1 < len(own) and own[index + leading] < finding.place:
                index += 1
            place = own[index] if own else running
            finding.duration = None if place is None else outline.word(place)
        if own and (findings or _ALONE.match(symbols, clause.start())):
            running = own[-1]
        if clause[0][-1] != ",":
            running = None


def lone_duration(symbols: str, start: int) -> int:
    return next(place for place in range(start, len(symbols)) if symbols[place] in "dr")


def replied_duration(reply: Outline) -> str | None:
    """If the reply begins with a duration and little else."""
    return reply.word(lone_duration(reply.symbols, 0)) if _ALONE.match(reply.symbols) else None
