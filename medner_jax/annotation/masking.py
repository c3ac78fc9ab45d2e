"""Masking of phone numbers, identity numbers and e-mail addresses. Names, places and dates are not masked."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any

import regex

from medner_jax.records import DETAIL_TYPES, Document, Entity, Origin
from medner_jax.text import fold_visible

MASK = "*"

_GAP = "(?: ?[.\\-－–—·] ?| )?"
_BORN = rf"(?:0[1-9]|1[0-2]){_GAP}(?:0[1-9]|[12]\d|3[01])"
_COUNTRY = rf"(?:[(（]?(?:[+＋]|00)?86[)）]?{_GAP})?"
_LABEL = r"[a-z0-9\-]{1,63}"
_DOMAIN = rf"(?:{_LABEL}[.．]){{1,5}}[a-z]{{2,24}}|(?:{_LABEL}。){{1,3}}(?:com|cn|net|org|edu)"
_MOBILE_GROUPS = ((3, 4, 4), (4, 3, 4), (4, 4, 3), (3, 3, 5))
_MOBILE = "|".join(_GAP.join(rf"\d{{{count}}}" for count in groups) for groups in _MOBILE_GROUPS)
_LANDLINE = rf"[(（]?0(?:10|2\d|[3-9]\d\d)[)）]?{_GAP}[2-9]\d{{2,3}}{_GAP}\d{{4}}"
_LOCAL = rf"(?<=(?:电话|座机|号码|致电|固话|联系方式|tel|phone)[:：. 是为]{{0,3}})[2-9]\d{{2,3}}{_GAP}\d{{4}}"
_IDENTITY = (
    rf"\d{{6}}{_GAP}(?:18|19|20)\d\d{_GAP}{_BORN}{_GAP}\d{{3}}[\dx×]",
    r"(?<!\d\.)\d{17}[\dx×]",
    rf"[1-9]\d{{7}}{_BORN}\d{{3}}",  # The older format, with fifteen digits.
)
# Every repetition is bounded, so the search takes linear time.
_KINDS = {
    "e-mail address": rf"[a-z0-9_.%+\-．＿－]{{1,64}} ?[@＠] ?(?:{_DOMAIN})",
    "identity number": rf"(?<!\d)(?:{'|'.join(_IDENTITY)})(?!\d)",
    "phone number": rf"(?<!\d)(?:{_COUNTRY}(?:(?=1[3-9])(?:{_MOBILE})|{_LANDLINE})|{_LOCAL})(?!\d)",
}
_ANY = regex.compile("|".join(f"({pattern})" for pattern in _KINDS.values()))
_MAY_HOLD_ONE = regex.compile(r"[\d@＠]")


class Masker:
    """Masks documents. Each hidden character becomes one `*`, so entity offsets stay valid."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._aliases: dict[object, str] = {}

    def __call__(self, document: Document) -> Document:
        text = self.text(document.text)
        return dataclasses.replace(
            document,
            text=text,
            entities=tuple(self._mask_entity(entity, text) for entity in document.entities),
            fields=self.value(document.fields),
            dialogue=self._alias(document.dialogue),
            speaker=self._alias(document.speaker),
            origin=Origin(*map(self._alias, document.origin)),
            columns=tuple(column._replace(name=self._alias(column.name)) for column in document.columns),
        )

    def text(self, text: str) -> str:
        if not _MAY_HOLD_ONE.search(text):
            return text
        visible, offsets = fold_visible(text)
        parts, done = [], 0
        for match in _ANY.finditer(visible):
            start, end = offsets[match.start()], offsets[match.end() - 1] + 1
            self.counts[list(_KINDS)[(match.lastindex or 1) - 1]] += 1
            parts += [text[done:start], MASK * (end - start)]
            done = end
        return "".join([*parts, text[done:]])

    def value(self, value: Any) -> Any:
        """Mask a field's value, including any values nested in it.

        Numbers are checked too, because a spreadsheet stores a phone number as a number, and an identity number as a
        rounded one.
        """
        if isinstance(value, Mapping):
            return {self._alias(key): self.value(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.value, value))
        if isinstance(value, float) and not value.is_integer():
            return value
        written = f"{value:.0f}" if isinstance(value, float) else str(value)
        return value if (masked := self.text(written)) == written else masked

    def _alias(self, name: Any) -> Any:
        """Replace a name that needs masking with a unique alias, so dialogues, speakers and fields stay distinct."""
        if self.value(name) is name:
            return name
        return self._aliases.setdefault(name, f"masked-{len(self._aliases) + 1}")

    def _mask_entity(self, entity: Entity, text: str) -> Entity:
        names = ["fields", *(name for name, kind in DETAIL_TYPES.items() if kind not in (float, bool))]
        details = {name: self.value(getattr(entity, name)) for name in names}
        return dataclasses.replace(entity, text=text[entity.start : entity.end], **details)
