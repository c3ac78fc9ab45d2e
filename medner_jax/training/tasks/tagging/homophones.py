"""Homophone augmentation: replacing characters with others of the same sound, like typos on a pinyin keyboard."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from medner_jax.encoding.packing import Piece
from medner_jax.encoding.pinyin import pinyin_ids
from medner_jax.encoding.sounds import by_sound, syllables
from medner_jax.encoding.tokens import Tokens
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.records import Span
from medner_jax.text import fold

_FURTHER_SLIPS = 0.35  # The chance that each other character of a misspelt mention is wrong too. Typos tend to cluster.
_ELSEWHERE = 0.1  # Other characters are misspelt at this fraction of `share`. Otherwise a typo would reveal an entity.
_BLURRED_WEIGHT = 0.3


class HomophoneAugmenter:
    """Misspells a fraction `share` of the mentions that have two or more characters, and a few other characters."""

    def __init__(self, vocabulary: Vocabulary, texts: Iterable[str], share: float) -> None:
        self._vocabulary, self._share = vocabulary, share
        counts, syllable = Counter(character for text in texts for character in fold(text)), syllables()
        sounding_alike = defaultdict(list)
        for character in vocabulary.tokens:
            if character in syllable and fold(character) == character:
                sounding_alike[by_sound(character)].append(character)
        # Prefer frequent characters, as a keyboard does. The square root keeps those of the corpus from dominating.
        self._rivals: dict[str, tuple[list[str], Float[np.ndarray, " others"]]] = {}
        for group in (group for group in sounding_alike.values() if len(group) > 1):
            for character in group:
                others = [other for other in group if other != character]
                nearness = [1 if syllable[other] == syllable[character] else _BLURRED_WEIGHT for other in others]
                self._rivals[character] = others, np.cumsum(np.sqrt([counts[other] + 1 for other in others]) * nearness)

    def __call__(self, piece: Piece, mentions: Iterable[Span], random: np.random.Generator) -> Piece:
        """Return a misspelt copy of the window, of the same length. `mentions` count from its first tagged token."""
        tokens, start, end = piece.tokens, piece.start, piece.end
        characters, ids = list(fold(tokens.characters[start:end])), tokens.ids[start:end].copy()
        pinyin = None if tokens.pinyin is None else tokens.pinyin[start:end].copy()
        chances = np.full(end - start, _ELSEWHERE * self._share)
        for mention in mentions:
            own = chances[piece.tagged_start - start :][mention.start : mention.end]
            if len(own) > 1 and random.random() < self._share:
                own[:] = _FURTHER_SLIPS
                own[random.integers(len(own))] = 1
        for place in np.flatnonzero(random.random(end - start) < chances).tolist():
            if characters[place] in self._rivals:
                others, reach = self._rivals[characters[place]]
                characters[place] = typed = others[reach.searchsorted(random.random() * reach[-1])]
                ids[place] = self._vocabulary.encode(typed)[0].item()
                if pinyin is not None:
                    pinyin[place] = pinyin_ids(typed)[0]
        text = "".join(characters)
        retyped = Tokens(text, text, np.arange(len(ids)), ids, pinyin)
        return Piece(retyped, 0, piece.tagged_start - start, piece.tagged_end - start, end - start, piece.own_terms)
