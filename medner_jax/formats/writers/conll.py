"""Writing one character and its BIO tag on each line."""

import re
from collections.abc import Iterable
from typing import TextIO

from medner_jax.formats.annotated.conll import UNREVIEWED_MARK
from medner_jax.formats.writers.losses import Losses
from medner_jax.records import Document, keep_longest
from medner_jax.records.review import is_unreviewed


def write_conll(documents: Iterable[Document], file: TextIO, losses: Losses) -> None:
    """Write each character, a tab and its BIO tag on one line, with a blank line after each text."""
    for document in documents:
        if not document.text:
            losses.add("empty texts left out")
            continue
        kept = keep_longest(document.entities)
        losses.add(
            "nested or overlapping entities left out (the longest is kept)",
            len(document.entities) - len(kept),
        )
        losses.details(document)
        tags = ["O"] * len(document.text)
        for entity in kept:
            label, spaces = re.subn(r"\s+", "_", entity.label)
            losses.add("entities whose label's spaces became _", bool(spaces))
            tags[entity.start : entity.end] = [f"B-{label}"] + [f"I-{label}"] * (len(entity.text) - 1)
        text, breaks = re.subn(r"[\r\n\ufeff]", " ", losses.encodable(document.text))
        losses.add("line breaks and byte-order marks written as spaces", breaks)
        file.write(f"{UNREVIEWED_MARK}\n" if is_unreviewed(document) else "")
        file.write("".join(f"{character}\t{tag}\n" for character, tag in zip(text, tags, strict=True)) + "\n")
