"""Counting and reporting the information that an output format cannot store."""

import re
from collections import Counter

from medner_jax.progress import say
from medner_jax.records import DETAIL_TYPES, Document

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")


class Losses:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def add(self, what: str, count: int = 1) -> None:
        if count:
            self.counts[what] += count

    def details(self, document: Document, *, held: tuple[str, ...] = ()) -> None:
        """Count everything but the document's text and spans as lost, except what the format stores (`held`)."""
        if "fields" not in held:
            has_fields = document.fields or document.dialogue is not None or document.speaker is not None
            has_provenance = any(document.origin) or len(document.columns) > 1
            self.add("texts written without their other fields", bool(has_fields or has_provenance))
        if "annotated" not in held:
            self.unannotated(document)
        for entity in document.entities:
            for name in DETAIL_TYPES:
                if name not in held and getattr(entity, name) is not None:
                    self.add(f"entities written without their {name}")
            self.add("entities written without their other fields", bool(entity.fields))

    def unannotated(self, document: Document) -> None:
        self.add("unannotated texts that now look like texts without entities", not document.annotated)

    def encodable(self, text: str) -> str:
        """Replace lone surrogates (such as half of an emoji) with U+FFFD, because only JSON can store them."""
        text, halves = _HALF_CHARACTER.subn("\ufffd", text)
        self.add("broken characters (lone surrogates) written as U+FFFD", halves)
        return text

    def report(self, format_name: str) -> None:
        if lost := "".join(f"\n  {what}: {count:,}" for what, count in self.counts.items()):
            say(f"The {format_name} format cannot hold everything:{lost}")
