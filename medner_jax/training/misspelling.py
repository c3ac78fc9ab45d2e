"""Training noise of the kind that pinyin keyboards make: another character with the same sound."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from medner_jax.encoding.packing import Piece
from medner_jax.encoding.pinyin import pinyin_ids, readings
from medner_jax.encoding.tokens import Tokens
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.text import fold


class Misspeller:
    """Swaps each character, with the chance `share`, for one of the vocabulary's that is typed alike."""

    def __init__(self, vocabulary: Vocabulary, texts: Iterable[str], share: float) -> None:
        self._vocabulary, self._share = vocabulary, share
        counts = Counter(character for text in texts for character in fold(text))
        typed_alike = defaultdict(list)
        for character in vocabulary.tokens:
            if len(character) == 1 and fold(character) == character and (reading := readings(character)[0]):
                typed_alike[reading.rstrip("1234")].append(character)
        # A keyboard offers common characters first, but the corpus's own must not crowd out the rest.
        self._rivals: dict[str, tuple[list[str], Float[np.ndarray, " others"]]] = {}
        for group in (group for group in typed_alike.values() if len(group) > 1):
            for character in group:
                others = [other for other in group if other != character]
                weights = np.sqrt([counts[other] + 1 for other in others])
                self._rivals[character] = others, np.cumsum(weights)

    def __call__(self, piece: Piece, random: np.random.Generator) -> Piece:
        """The window as a text of its own. Its length stays, and so do its targets."""
        tokens, start, end = piece.tokens, piece.start, piece.end
        characters, ids = list(fold(tokens.characters[start:end])), tokens.ids[start:end].copy()
        pinyin = None if tokens.pinyin is None else tokens.pinyin[start:end].copy()
        for place in np.flatnonzero(random.random(end - start) < self._share).tolist():
            if characters[place] in self._rivals:
                others, reach = self._rivals[characters[place]]
                characters[place] = typed = others[reach.searchsorted(random.random() * reach[-1])]
                ids[place] = self._vocabulary.encode(typed)[0].item()
                if pinyin is not None:
                    pinyin[place] = pinyin_ids(typed)[0]
        text = "".join(characters)
        own = Tokens(text, text, np.arange(len(ids)), ids, pinyin)
        return Piece(own, 0, piece.tagged_start - start, piece.tagged_end - start, end - start, piece.own_terms)
