"""Mapping the synonyms of a finding to one concept, so that they are counted together."""

import functools
import re
import tomllib
from pathlib import Path

from medner_jax.errors import MednerError
from medner_jax.formats.decoding import read_whole_text
from medner_jax.terms.word_patterns import keys_by_word
from medner_jax.text import comparable

_DATA = Path(__file__).parent / "data"
_LONGEST_QUALIFIER = 4


class Synonyms:
    def __init__(self, own: str | Path | None = None) -> None:
        self._usual = _concepts((_DATA / "synonyms.txt").read_text(encoding="utf-8"), "the packaged synonyms")
        self.own = _concepts(read_whole_text(Path(own).expanduser()), str(own)) if own else {}
        self.endings = frozenset(word[start:] for word in (*self._usual, *self.own) for start in range(len(word) + 1))
        """Every listed word and all of its suffixes."""
        self.concept = functools.lru_cache(maxsize=4096)(self._concept)

    def narrower_concept(self, text: str, start: int, end: int) -> str | None:
        """Return the name of the more specific finding that a mention forms with the qualifier before it, or None.

        For example, 门静脉 before 高血压 makes a different finding. `text` must be folded.
        """
        qualifiers = _qualifiers().get(self._usual.get(text[start:end], ""))
        if not qualifiers:
            return None
        reach = range(max(start - _LONGEST_QUALIFIER, 0), start)
        first = next((first for first in reach if text[first:start] in qualifiers), None)
        return None if first is None else self.column(text[first:end])

    def _concept(self, mention: str, stated: str | None = None) -> str | None:
        """Return the mention's concept, or None.

        The user's list has priority, then the concept `stated` in the input file, then the packaged list.
        """
        key = comparable(mention)
        usual = stated or self._usual.get(key)
        # If the mention is only the end of the stated term, that term is a different finding.
        is_part = stated and comparable(stated)[1:].endswith(key)
        return (None if is_part else self.own.get(key)) or (usual and self.own.get(comparable(usual), usual))

    def column(self, mention: str, stated: str | None = None) -> str:
        """Return the name to count the mention under: its concept, or its normalised text if it has no concept."""
        concept = self.concept(mention, stated)
        return (concept and self.concept(concept)) or concept or comparable(mention)


def _concepts(text: str, source: str) -> dict[str, str]:
    concepts: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        words = [word for word in re.split(r"[\s,，、;；:：=\"]+", line.partition("#")[0]) if word]
        for word in words:
            if concepts.setdefault(comparable(word), words[0]) != words[0]:
                raise MednerError(f"{source}, line {number}: a word here is on another concept's line too. Remove one.")
    return concepts


@functools.cache
def _qualifiers() -> dict[str, set[str]]:
    """Map each concept to the words that turn it into a different finding when they come before it."""
    qualifiers: dict[str, set[str]] = {}
    for group in tomllib.loads((_DATA / "narrower.toml").read_text(encoding="utf-8"))["after"]:
        for concept in group["concepts"].split():
            qualifiers.setdefault(concept, set()).update(keys_by_word({concept: group["words"]}))
    return qualifiers
