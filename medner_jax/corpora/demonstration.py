"""The shipped `sample`: model-written, model-labelled sentences in the main paper's 26 types."""

import re
from pathlib import Path

from medner_jax.corpora.corpus import Split
from medner_jax.records import Document, Entity

_MARKED = re.compile(r"\[([^|\]]+)\|(\w+)\]")


def sample_splits() -> dict[str, Split]:
    def split(name: str) -> Split:
        lines = (Path(__file__).parent / "sample" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        return Split(f"sample/{name}.txt", [from_markup(line) for line in lines])

    return {name: split(name) for name in ("train", "dev", "test")}


def from_markup(line: str) -> Document:
    """Parse a line with inline markup, such as `我[头痛|SYM]了`."""
    text, entities, position = "", [], 0
    for match in _MARKED.finditer(line):
        text += line[position : match.start()]
        entities.append(Entity(len(text), len(text) + len(match[1]), match[2], match[1]))
        text, position = text + match[1], match.end()
    return Document(text + line[position:], tuple(entities))
