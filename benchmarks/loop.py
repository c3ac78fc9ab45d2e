"""The annotation loop from no labels at all, with a corpus's gold labels as the reviewer.

    python benchmarks/loop.py DATA FOLDER [SEEDS]

Each round, the dictionary and a small model propose, the reviewer corrects a budget of characters, and both learn
again. Runs are kept in FOLDER, so the same command goes on. The corpus's dev set chooses each model's weights.
"""

import itertools
import random
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import medner_jax
from medner_jax import Document, ReadConfig
from medner_jax.annotation.proposing import Proposer, order_least_sure_first
from medner_jax.annotation.rounds import find_new_terms, measure_machine_share
from medner_jax.cli.process import keep_freed_memory, reduce_garbage_collection
from medner_jax.corpora import Corpus, load_corpus
from medner_jax.evaluation.scores import count_by_type, summarise
from medner_jax.terms.lexicon import Lexicon, Term, lookup_key

BUDGETS = (10_000, 10_000, 20_000, 40_000)
SCHEDULE = {"encoder.width": 96, "train.epochs": 2, "train.min_steps": 300, "train.batch_size": 16, "test": False}
ORDERS = ("random", "least sure")


def unlabelled(documents: Sequence[Document]) -> list[Document]:
    return [Document(document.text, annotated=False) for document in documents]


def rounds(corpus: Corpus, order: str, seed: int, folder: Path) -> Iterator[tuple[float, float]]:
    """For each round, the machine's share of its spans, and then the F1 of the next proposals for the test set."""
    pool = random.Random(seed).sample(list(corpus.train.documents), len(corpus.train.documents))
    gold, proposer = (corpus.test or corpus.dev).documents, None
    reviewed: list[Document] = []
    terms: dict[str, Term] = {}
    for number, budget in enumerate(BUDGETS):
        proposed: list[Document] = list(proposer(unlabelled(pool))) if proposer else []
        ranked = order_least_sure_first(proposed) if proposed and order == "least sure" else range(len(pool))
        sizes = itertools.accumulate(len(pool[index].text) for index in ranked)
        chosen = {index for index, size in zip(ranked, sizes, strict=True) if size <= budget}
        batch = [document for index, document in enumerate(pool) if index in chosen]
        pool = [document for index, document in enumerate(pool) if index not in chosen]
        reviewed += batch
        terms = terms | {lookup_key(words): Term(label) for words, label in find_new_terms(reviewed, terms).items()}
        run = folder / f"seed{seed}-round{number}-{order if number else 'shared'}"
        config = medner_jax.preset("fast").override({**SCHEDULE, "seed": seed, "out": run})
        medner_jax.train(config, {"train": reviewed, "dev": corpus.dev.documents})
        proposer = Proposer(Lexicon(terms), None, medner_jax.load(run))
        f1 = summarise(count_by_type(gold, list(proposer(unlabelled(gold)))))["f1"]
        yield measure_machine_share(batch, proposed)["share"] or 0, f1
    yield measure_machine_share(pool, list(proposer(unlabelled(pool))))["share"] if proposer else 0, float("nan")


def main(data: str, folder: Path, seeds: int) -> None:
    keep_freed_memory()
    reduce_garbage_collection()
    corpus = load_corpus(data, ReadConfig())
    results = {order: [list(rounds(corpus, order, seed, folder)) for seed in range(seeds)] for order in ORDERS}
    print("| Round | Characters | Share: random | least sure | Test F1 after it: random | least sure |")
    print("|--:" * 6 + "|")
    for number, budget in enumerate([*(f"{budget:,}" for budget in BUDGETS), "the rest"]):
        columns = ([100 * run[number][part] for run in results[order]] for part in (0, 1) for order in ORDERS)
        cells = (f"{statistics.fmean(c):.1f} ± {statistics.pstdev(c):.1f}" if c[0] == c[0] else "" for c in columns)
        print(f"| {number + 1} | {budget} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 3)
