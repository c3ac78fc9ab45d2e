"""How well a dictionary of a corpus's training mentions labels its test set, and how fast a large one matches.

python benchmarks/dictionary.py DATA
"""

import random
import sys
from collections import Counter, defaultdict

from medner_jax import ReadConfig
from medner_jax.annotation.proposing import Proposer
from medner_jax.annotation.rounds import find_new_terms
from medner_jax.cli.process import reduce_garbage_collection
from medner_jax.corpora import load_corpus
from medner_jax.evaluation.scores import count_by_type, summarise
from medner_jax.terms.lexicon import Lexicon, Term, lookup_key

from rules import seconds

TERMS, CHARACTERS = 100_000, 1_000_000


def main(data: str) -> None:
    reduce_garbage_collection()
    corpus = load_corpus(data, ReadConfig())
    train, gold = corpus.train.documents, (corpus.test or corpus.dev).documents
    types: dict[str, Counter[str]] = defaultdict(Counter)
    for entity in (entity for document in train for entity in document.entities):
        types[lookup_key(entity.text)][entity.label] += 1
    every = {key: Term(counts.most_common(1)[0][0]) for key, counts in types.items() if key}
    accepted = {lookup_key(words): Term(label) for words, label in find_new_terms(train, {}).items()}
    for name, terms in {"Every training mention": every, "Those that `medner accept` adds": accepted}.items():
        found = list(Proposer(Lexicon(terms))([document.with_entities(()) for document in gold]))
        scores = summarise(count_by_type(gold, found))
        print(f"{name} ({len(terms):,}):", *(f"{key} {100 * scores[key]:.1f}" for key in ("precision", "recall", "f1")))

    # The corpus's mentions, and then pairs of them, which share their beginnings as real terms do.
    choose, mentions, large = random.Random(0).choice, list(every), dict(every)
    while len(large) < TERMS:
        large[choose(mentions) + choose(mentions)] = Term("pair")
    print(f"Building {TERMS:,} terms: {seconds(lambda: Lexicon(large), 1):.2f} s")
    lexicon, texts = Lexicon(large), [document.text for document in train]
    texts *= -(-CHARACTERS // sum(map(len, texts)))
    for name, parts in {f"{len(texts):,} texts": texts, "one text": ["\n".join(texts)]}.items():
        taken = seconds(lambda parts=parts: list(map(lexicon.merge_matches, parts)), 3)  # type: ignore[misc]
        print(f"Matching {name}, to entities: {sum(map(len, parts)) / taken:,.0f} characters a second")


if __name__ == "__main__":
    main(sys.argv[1])
