"""The character-level vocabulary, which gives one token to each visible character."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int

from medner_jax.errors import MednerError
from medner_jax.text import fold_character, is_invisible

_CODE_POINTS = 0x110000
_NOT_LOOKED_UP, _INVISIBLE, _WHITESPACE = -1, -2, -3


def code_points(text: str) -> Int[np.ndarray, " characters"]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


class Vocabulary:
    """An encoder's `vocab.txt`. Word pieces are never used, because they can cross entity boundaries."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tuple(tokens)
        self._ids = {token: index for index, token in enumerate(tokens)}
        self.unknown, self.first, self.last = (self._ids[name] for name in ("[UNK]", "[CLS]", "[SEP]"))
        # BERT has no token for a space, but consultations use spaces as punctuation.
        self.space = self._ids.get("[unused1]", self.unknown)
        self._by_code_point = np.full(_CODE_POINTS, _NOT_LOOKED_UP, np.int32)

    @staticmethod
    def read(path: Path) -> "Vocabulary":
        try:
            # Only \n ends a line: the file has a blank entry, and U+2028 as a token.
            return Vocabulary(path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n"))
        except (UnicodeDecodeError, KeyError):
            raise MednerError(f"{path} is not a BERT vocabulary in UTF-8, with [UNK], [CLS] and [SEP].") from None

    def write(self, path: Path) -> None:
        path.write_text("\n".join(self.tokens) + "\n", encoding="utf-8", newline="\n")

    def encode(self, text: str) -> tuple[Int[np.ndarray, " tokens"], Int[np.ndarray, " tokens"]]:
        """Return a text's token ids, and the offset of each token's character.

        Invisible characters get no token. A run of whitespace gets one, and none at either end of the text.
        """
        codes = code_points(text)
        ids = self._by_code_point.take(codes)
        if not len(ids) or ids[ids.argmin()] >= 0:  # On short arrays, `min` is several times slower.
            return ids, np.arange(len(ids))
        for code in set(codes[ids == _NOT_LOOKED_UP].tolist()):
            self._by_code_point[code] = self._look_up(chr(code))
        ids = self._by_code_point.take(codes)
        offsets = np.flatnonzero(ids != _INVISIBLE)
        printed = ids[offsets] != _WHITESPACE
        after_printed = np.append(False, printed)[:-1]
        before_printed = np.logical_or.accumulate(printed[::-1])[::-1]
        offsets = offsets[printed | (after_printed & before_printed)]
        return np.where(ids == _WHITESPACE, self.space, ids)[offsets], offsets

    def _look_up(self, character: str) -> int:
        if character.isspace():
            return _WHITESPACE
        if is_invisible(character):
            return _INVISIBLE
        folded = fold_character(character)
        for form in (folded, unicodedata.normalize("NFKC", folded).lower(), character):
            if form in self._ids:
                return self._ids[form]
        return self.unknown
