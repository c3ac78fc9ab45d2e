"""Highlighted text as HTML. Pages are self-contained: they have no scripts and may not load external resources."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from medner_jax.records import Document, Entity
from medner_jax.render.colours import colour_of
from medner_jax.render.nesting import captions, nest_entities

TEXT_STYLE = """
.medner { font: 16px/2.3 system-ui, "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif;
  white-space: pre-wrap; overflow-wrap: anywhere; }
.medner mark { color: #111; padding: .2em .3em; margin: 0 .1em; border-radius: .3em; }
.medner mark mark { padding: .05em .2em; box-shadow: 0 0 0 1px #0005; }
.medner mark.absent { text-decoration: line-through #0009; filter: saturate(.35); }
.medner mark.uncertain { outline: 1.5px dashed #0008; outline-offset: -1.5px; }
.medner mark:not(.paused)::after { content: attr(data-label); margin-left: .35em; font-size: 11px;
  font-weight: 600; opacity: .7; white-space: nowrap; display: inline-block; line-height: 1; }
"""
_PAGE_STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; } h2 { font-size: 1.1rem; margin-top: 2rem; }
article { border-top: 1px solid #8884; padding: .6rem 0; content-visibility: auto; contain-intrinsic-size: auto 5rem; }
.about { color: #808080; font-size: 13px; overflow-wrap: anywhere; }
"""
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_SHORT_FIELD = 40


def escape(value: object) -> str:
    return _NOT_TEXT.sub("\ufffd", html.escape(str(value)))


def highlight_html(text: str, entities: Sequence[Entity]) -> str:
    """Return the text as HTML with its entities highlighted. CSS draws the labels, so copied text omits them."""
    parts = []
    opened: list[int] = []
    for piece in nest_entities(text, entities):
        if isinstance(piece, str):
            parts.append(escape(piece))
        elif piece.kind == "open":
            opened.append(len(parts))
            parts.append("")
        else:
            parts[opened.pop()] = _opening_tag(piece.entity, paused=piece.kind == "pause")
            parts.append("</mark>")
    return f'<div class="medner" lang="zh">{"".join(parts)}</div>'


def _opening_tag(entity: Entity, *, paused: bool) -> str:
    label = " · ".join(captions(entity))
    hint = f"{entity.label} {entity.start}-{entity.end}" + (
        "" if entity.score is None else f", score {entity.score:.2f}"
    )
    hint += f", cue {entity.cue}" if entity.cue else ""
    classes = ["paused"] * paused + [entity.status or ""] * (entity.status in ("absent", "uncertain"))
    kind = f' class="{" ".join(classes)}"' if classes else ""
    return (
        f'<mark{kind} style="background:{colour_of(entity.label)}" data-label="{escape(label)}" title="{escape(hint)}">'
    )


def notebook_html(document: Document) -> str:
    # Jupyter would typeset whatever lies between two dollar signs.
    body = highlight_html(document.text, document.entities)
    return f'<style>{TEXT_STYLE}</style><div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def page(title: str, body: Iterable[str], style: str = "") -> Iterator[str]:
    yield (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">\n"""
        f"<title>{escape(title)}</title>\n<style>{_PAGE_STYLE}{TEXT_STYLE}{style}</style>\n<h1>{escape(title)}</h1>\n"
    )
    yield from body
    yield "</html>\n"


def documents_page(documents: Iterable[Document]) -> Iterator[str]:
    def article(number: int, document: Document) -> str:
        fields = {
            "dialogue": document.dialogue,
            "speaker": document.speaker,
            **document.origin._asdict(),
            **document.fields,
        }
        brief = [
            f"{name}: {value}"
            for name, value in fields.items()
            if value not in (None, "") and len(str(value)) <= _SHORT_FIELD
        ]
        about = escape(" · ".join([f"#{number}", *brief]))
        return (
            f'<article><div class="about">{about}</div>{highlight_html(document.text, document.entities)}</article>\n'
        )

    return page("Entities", (article(number, document) for number, document in enumerate(documents, start=1)))
