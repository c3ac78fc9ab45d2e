"""The word lists in `data/`, with a user's additions: cues, replies, speakers, label sets and synonyms."""

import functools
import itertools
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from ahocorasick_rs import AhoCorasick, MatchKind

from medner_jax.config import ReadConfig
from medner_jax.errors import MednerError
from medner_jax.formats.decoding import open_text
from medner_jax.formats.reading import Reading
from medner_jax.text import comparable, fold

Role = Literal["doctor", "patient"]

_DATA = Path(__file__).parent / "data"
_MOST_WORDS = 100_000
_LONGEST_QUALIFIER = 4
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")


class Words:
    """Finds listed words in folded text: the earliest, and of those the longest."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = list(kinds.values())
        self.find = AhoCorasick(list(kinds), MatchKind.LeftmostLongest).find_matches_as_indexes
        """Gives (index into `kinds`, start, end) for each."""


class Rules:
    def __init__(self, own: str | Path | None = None) -> None:
        tables = tomllib.loads((_DATA / "status.toml").read_text(encoding="utf-8"))
        self.kinds = {name: _by_word(table) for name, table in tables.items()}
        """For each table, the key that lists each word."""
        for name, table in (_read_rules(Path(own).expanduser(), tables) if own else {}).items():
            self.kinds[name] |= _by_word(table)
        self.replies = Words(self.kinds["replies"])
        self.role_of = functools.lru_cache(maxsize=1024)(self._role_of)

    def _role_of(self, speaker: str | int | None) -> Role | None:
        name, known = fold(str("" if speaker is None else speaker)), self.kinds["speakers"]
        stem = name.rstrip("0123456789 _-:：") or name
        alone = {name.strip(), stem, *re.findall("[a-z]{2,}", name)}
        found = [w for w in known if w in alone or (len(w) > 1 and not w.isascii() and stem.endswith(w))]
        return known[max(found, key=len)] if found else None  # type: ignore[return-value]


def _by_word(table: Mapping[str, str | list[str]]) -> dict[str, str]:
    listed = {key: words.split() if isinstance(words, str) else words for key, words in table.items()}
    pairs = ((word, key) for key, patterns in listed.items() for pattern in patterns for word in _spelt_out(pattern))
    kinds = {fold(word): key for word, key in itertools.islice(pairs, _MOST_WORDS + 1) if word.strip()}
    if next(pairs, None):
        raise MednerError(f"The status rules spell out to more than {_MOST_WORDS:,} words. Use fewer {{a,b}} groups.")
    return kinds


def _spelt_out(pattern: str) -> Iterator[str]:
    parts = _ALTERNATIVES.split(pattern)
    choices = [re.split("[,，]", part) if index % 2 else [part] for index, part in enumerate(parts)]
    return map("".join, itertools.product(*choices))


def _read_text(path: Path) -> str:
    with open_text(path, Reading(path, ReadConfig())) as file:
        return file.read()


def _read_rules(path: Path, usual: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, str | list[str]]]:
    try:
        tables = tomllib.loads(_read_text(path))
    except ValueError as error:
        raise MednerError(
            f'{path} is not TOML ({error}). Write [cues], then lines like denies = "莫得 冇得".'
        ) from None
    for name, table in tables.items():
        if name not in usual or not isinstance(table, dict):
            raise MednerError(f"{path}: {name} is not a table of rules. The tables are [{'], ['.join(usual)}].")
        for key, words in table.items():
            if key not in usual[name]:
                raise MednerError(f"{path}: [{name}] has no key {key}. Its keys are {', '.join(usual[name])}.")
            if not (isinstance(words, str | list) and all(isinstance(word, str) for word in words)):
                raise MednerError(f"{path}: {key} must be words in quote marks, with spaces between them.")
    return tables


class Synonyms:
    def __init__(self, own: str | Path | None = None) -> None:
        self._usual = _concepts((_DATA / "synonyms.txt").read_text(encoding="utf-8"), "the packaged synonyms")
        self.own = _concepts(_read_text(Path(own).expanduser()), str(own)) if own else {}
        self.endings = frozenset(word[start:] for word in (*self._usual, *self.own) for start in range(len(word) + 1))
        """Every listed word, and each of its ends."""
        self.concept = functools.lru_cache(maxsize=4096)(self._concept)

    def narrower_concept(self, text: str, start: int, end: int) -> str | None:
        """The name of a mention with the words before it, if those make it another finding. `text` is folded."""
        qualifiers = _qualifiers().get(self._usual.get(text[start:end], ""))
        if not qualifiers:
            return None
        reach = range(max(start - _LONGEST_QUALIFIER, 0), start)
        first = next((first for first in reach if text[first:start] in qualifiers), None)
        return None if first is None else self.column(text[first:end])

    def _concept(self, mention: str, stated: str | None = None) -> str | None:
        """The user's list comes first, then the concept that a file has `stated`, then the packaged list."""
        key = comparable(mention)
        usual = stated or self._usual.get(key)
        is_part = stated and comparable(stated)[1:].endswith(key)  # A longer term is another finding.
        return (None if is_part else self.own.get(key)) or (usual and self.own.get(comparable(usual), usual))

    def column(self, mention: str, stated: str | None = None) -> str:
        """The name under which mentions are counted together, whether or not any list has them."""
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
    """For a concept, the words that make another finding of it."""
    qualifiers: dict[str, set[str]] = {}
    for group in tomllib.loads((_DATA / "narrower.toml").read_text(encoding="utf-8"))["after"]:
        for concept in group["concepts"].split():
            qualifiers.setdefault(concept, set()).update(_by_word({concept: group["words"]}))
    return qualifiers


@functools.cache
def _label_kinds() -> dict[str, str]:
    return _by_word(tomllib.loads((_DATA / "labels.toml").read_text(encoding="utf-8")))


def kind_of_label(label: str) -> str | None:
    """finding, drug or test, for the types of the common label sets."""
    return _label_kinds().get(re.sub("[-_/、]", "", comparable(label)))


def findings_among(labels: Iterable[str], with_status: Collection[str] = ()) -> tuple[str, ...]:
    """Those that the common label sets call findings, and any other that the data gives a status."""
    return tuple(label for label in labels if kind_of_label(label) == "finding" or label in with_status)
