"""Highlighted text and plain tables for a terminal."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.style import Style

from medner_jax.records import Document
from medner_jax.render.colours import colour_of
from medner_jax.render.nesting import captions, nested

# A text must not be able to move the cursor, retitle the window or reverse the line.
_COMMANDS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _COMMANDS.sub("\ufffd", text.replace("\r\n", "\n"))


def wants_colour(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def highlighted(document: Document, *, colour: bool) -> str:
    """Without colour, an entity reads `[头痛 symptom]`."""
    parts = []
    styles = [Style()]
    for piece in nested(document.text, document.entities):
        if isinstance(piece, str):
            parts.append((piece, styles[-1]))
        elif piece.kind == "open":
            denied = piece.entity.status == "absent" or None
            styles.append(Style(color="#000000", bgcolor=colour_of(piece.entity.label), strike=denied))
            parts.append(("" if colour else "[", styles[-1]))
        else:
            entity, style = piece.entity, styles.pop()
            label = " ".join(captions(entity)) if piece.kind == "close" else "…"
            parts.append(
                (f" {label}{' ' if colour else ']'}", style + Style(italic=True, strike=False, color="#444444"))
            )
    system = ColorSystem.EIGHT_BIT if colour else None
    return "".join(style.render(printable(text), color_system=system) for text, style in parts)


def print_highlighted(documents: Iterable[Document], file: TextIO) -> None:
    colour = wants_colour(file)
    for document in documents:
        file.write(highlighted(document, colour=colour) + "\n")


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column is aligned left and the others right, with Chinese characters two cells wide."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return padding + cell if column else cell + padding

    return "\n".join("  ".join(padded(column, cell) for column, cell in enumerate(row)).rstrip() for row in cells)


def score_rows(scores: Mapping[str, Any]) -> list[list[object]]:
    """Each type's scores in percent, the commonest first, and then the averages."""
    types = sorted(scores["per_type"].items(), key=lambda item: -item[1]["support"])
    averages = [("all (micro)", scores), *([("macro", scores["macro"])] if "macro" in scores else [])]
    body = [
        [name, *(f"{100 * own[key]:.1f}" for key in ("precision", "recall", "f1")), own.get("support", "")]
        for name, own in [*types, *averages]
    ]
    return [["type", "precision", "recall", "F1", "entities"], *body]
