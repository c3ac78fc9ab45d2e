"""The word lists in `data/`, with a user's additions: cues, replies, speakers and label sets."""

import functools
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Literal

from ahocorasick_rs import AhoCorasick, MatchKind

from medner_jax.errors import MednerError
from medner_jax.formats.decoding import read_whole_text
from medner_jax.terms.word_patterns import keys_by_word
from medner_jax.text import comparable, fold

Role = Literal["doctor", "patient"]

_DATA = Path(__file__).parent / "data"


class Words:
    """Finds the listed words in normalised (folded) text, by leftmost-longest matching."""

    def __init__(self, kinds: Mapping[str, str]) -> None:
        self.kinds = list(kinds.values())
        self.find = AhoCorasick(list(kinds), MatchKind.LeftmostLongest).find_matches_as_indexes
        """Returns (index into `kinds`, start, end) for each match in a text."""


class Rules:
    def __init__(self, own: str | Path | None = None) -> None:
        tables = tomllib.loads((_DATA / "status.toml").read_text(encoding="utf-8"))
        self.kinds = {name: keys_by_word(table) for name, table in tables.items()}
        """For each TOML table, a map from each word to the key that it is listed under."""
        for name, table in (_read_rules(Path(own).expanduser(), tables) if own else {}).items():
            self.kinds[name] |= keys_by_word(table)
        self.replies = Words(self.kinds["replies"])
        self.role_of = functools.lru_cache(maxsize=1024)(self._role_of)
        self._own = own

    def __reduce__(self) -> tuple[type, tuple]:
        """Pickle only the path. The matchers cannot be pickled, so a worker process builds its own."""
        return Rules, (self._own,)

    def _role_of(self, speaker: str | int | None) -> Role | None:
        name, known = fold(str("" if speaker is None else speaker)), self.kinds["speakers"]
        stem = name.rstrip("0123456789 _-:：") or name
        alone = {name.strip(), stem, *re.findall("[a-z]{2,}", name)}
        found = [w for w in known if w in alone or (len(w) > 1 and not w.isascii() and stem.endswith(w))]
        return known[max(found, key=len)] if found else None  # type: ignore[return-value]


def _read_rules(path: Path, usual: Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, str | list[str]]]:
    try:
        tables = tomllib.loads(read_whole_text(path))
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


@functools.cache
def _label_kinds() -> dict[str, str]:
    return keys_by_word(tomllib.loads((_DATA / "labels.toml").read_text(encoding="utf-8")))


def kind_of_label(label: str) -> str | None:
    """Return "finding", "drug" or "test" if `data/labels.toml` lists this entity type, and otherwise None."""
    return _label_kinds().get(re.sub("[-_/、]", "", comparable(label)))


def findings_among(labels: Iterable[str], with_status: Collection[str] = ()) -> tuple[str, ...]:
    """Return the labels that are findings in the common label sets, or that are in `with_status`."""
    return tuple(label for label in labels if kind_of_label(label) == "finding" or label in with_status)
