"""Highlighted text for a terminal."""

import os
from collections.abc import Iterable
from typing import TextIO

from rich.color import ColorSystem
from rich.style import Style

from medner_jax.records import Document
from medner_jax.render.colours import colour_of
from medner_jax.render.nesting import captions, nest_entities
from medner_jax.render.printable import printable


def wants_colour(file: TextIO) -> bool:
    return file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def highlight_text(document: Document, *, colour: bool) -> str:
    """Return the text with its entities highlighted. Without colour, an entity is shown as `[头痛 symptom]`."""
    parts = []
    styles = [Style()]
    for piece in nest_entities(document.text, document.entities):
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
        file.write(highlight_text(document, colour=colour) + "\n")
