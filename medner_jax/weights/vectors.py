"""Static character vectors as an encoder: read from a Word2Vec or GloVe file, or trained on the user's text."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from medner_jax.config import Config, ReadConfig
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.errors import MednerError, require_extra
from medner_jax.formats.decoding import lines, open_text
from medner_jax.formats.reading import Reading
from medner_jax.nn.bert import Architecture
from medner_jax.text import comparable, fold_character
from medner_jax.weights.pretrained import Pretrained

Vectors = Mapping[str, Float[np.ndarray, " width"]]

_SPECIAL = ("[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]")
_LONGEST_SENTENCE = 10_000  # gensim ignores the rest of a longer one.


def static_encoder(config: Config, texts: Iterable[str]) -> tuple[Pretrained, str]:
    """Return an encoder of static vectors, and its name. `texts` are read only if no vectors file is given."""
    encoder = config.encoder
    if encoder.vectors:
        path = Path(encoder.vectors).expanduser()
        vectors, name = read_vectors(path), f"{encoder.kind} vectors from {path.name}"
    elif encoder.kind == "glove":
        raise MednerError("GloVe vectors are not trained here. Name a file of them with --encoder.vectors.")
    else:
        vectors, name = train_word2vec(texts, encoder.width, config.seed), "word2vec vectors trained on the data"
    table = np.stack(list(vectors.values())).astype(np.float32)
    table = np.concatenate([np.zeros((len(_SPECIAL), table.shape[1]), np.float32), table])
    sizes = Architecture(
        vocab_size=len(table), hidden_size=table.shape[1], num_hidden_layers=0, num_attention_heads=1, dilations=()
    )
    return Pretrained(sizes, Vocabulary([*_SPECIAL, *vectors]), {"characters": {"embedding": table}}), name


def _gensim() -> Any:
    require_extra("gensim", "vectors")
    import gensim.models

    return gensim.models


def train_word2vec(texts: Iterable[str], width: int, seed: int) -> Vectors:
    """Train skip-gram vectors with a window of 5. It uses one worker, so that the same seed gives the same vectors.

    A character that occurs only once gets no vector, which gives the [UNK] token some examples to learn from.
    """
    folded = map(comparable, texts)
    sentences = [text[at : at + _LONGEST_SENTENCE] for text in folded for at in range(0, len(text), _LONGEST_SENTENCE)]
    settings = {"vector_size": width, "sg": 1, "window": 5, "min_count": 2, "epochs": 10, "workers": 1, "seed": seed}
    try:
        trained = _gensim().Word2Vec(sentences, **settings).wv
    except RuntimeError:
        raise MednerError("There is too little text to train Word2Vec on. Add some with --unlabelled.") from None
    return {character: trained[character] for character in sorted(trained.index_to_key) if character.isprintable()}


def read_vectors(path: Path) -> Vectors:
    """Read the vectors of single characters from a file.

    If several characters fold to the same one, such as 頭 and 头, the vector of the folded form (头) wins.
    """
    vectors: dict[str, np.ndarray] = {}
    for word, vector in _binary_entries(path) if path.suffix.lower() == ".bin" else _text_entries(path):
        if word.isprintable() and ((folded := fold_character(word)) == word or folded not in vectors):
            vectors[folded] = vector
    if not vectors:
        raise MednerError(f"{path} has no vector for any single character. Give character vectors, not words alone.")
    return vectors


def _binary_entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    try:
        stored = _gensim().KeyedVectors.load_word2vec_format(path.absolute(), binary=True, unicode_errors="ignore")
    except (ValueError, EOFError):
        raise MednerError(f"{path} is not in word2vec's binary format. If it is text, do not name it .bin.") from None
    return ((word, stored[word]) for word in stored.index_to_key if len(word) == 1)


def _text_entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the single characters of a text file with their vectors, skipping any Word2Vec header line.

    The file is streamed, because it may hold gigabytes of words.
    """
    reading, width = Reading(path, ReadConfig()), None
    with open_text(path, reading) as file:
        entries = ((number, line) for number, line in lines(file, reading) if line[1:2] in (" ", "\t"))
        for number, line in itertools.dropwhile(lambda entry: entry[0] == 1 and len(entry[1].split()) == 2, entries):
            try:
                vector = np.array(line[2:].split(), np.float32)
            except ValueError:
                continue  # A phrase whose first word is one character.
            width = width or len(vector)
            if len(vector) != width or not width or not np.isfinite(vector).all():
                raise reading.error(f"A vector is not {width} finite numbers. The file may be cut.", f"line {number}")
            yield line[0], vector
