"""Runs medner-jax and its peers in turn on the same texts, and prints the ratios as a Markdown table.

With no options it uses random weights and the packaged sample, and needs no network. It needs the `peers` extra.
It is for a CPU; gpu.py is for a card.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from medner_jax import ReadConfig
from medner_jax.corpora import load_corpus

from racing import Entry, Runner, apart
from workload import Workload, first_texts

_PER_CALL = ("crf", "sentence", "command")


class Race(NamedTuple):
    group: str
    ours: Entry
    peers: Sequence[Entry]


def _ours(name: str, maker: str, *options: object) -> Entry:
    return Entry(name, f"medner_side.{maker}", options)


def _peer(name: str, maker: str, *options: object) -> Entry:
    return Entry(name, f"peer_side.{maker}", options)


def races() -> Iterator[Race]:
    tuned, research = "PyTorch, tuned", "PyTorch, research code"
    peers = [_peer(tuned, "training", "tuned", 16), _peer(research, "training", "research", 16)]
    yield Race("training", _ours("Full model, training", "training", 16), peers)
    onnx = _peer("BERT + CRF, ONNX Runtime int8", "onnx_int8", 8)
    peers = [_peer(tuned, "prediction", "tuned", 8), _peer(research, "prediction", "research", 16)]
    peers += [_peer("transformers pipeline, no CRF", "pipeline"), onnx]
    yield Race("prediction", _ours("Full model, prediction", "prediction", "model"), peers)
    yield Race("student", _ours("Student, prediction", "prediction", "student"), [onnx])
    for name, job in (("loss and gradient", "gradient"), ("Viterbi", "viterbi")):
        yield Race("crf", _ours(f"Masked CRF, {name}", "crf", job), [_peer("pytorch-crf", "crf", job)])
    for name, which in (("Full model", "model"), ("Student", "student")):
        yield Race("sentence", _ours(f"{name}, one sentence", "sentence", which), [_peer(tuned, "sentence")])
    for name, which in (("Full model", "model"), ("Student", "student")):
        ours = _ours(f"{name}, `medner predict --text`", "command", which)
        yield Race("command", ours, [_peer("transformers script", "script")])
    yield Race("command", _ours("`medner --help`", "command", None), [])


def rows(race: Race, workload: Workload, rounds: int) -> Iterator[list[str]]:
    def figure(rates: Sequence[float]) -> str:
        rate = statistics.median(rates)
        return f"{1000 / rate:,.{0 if rate < 10 else 2}f} ms" if race.group in _PER_CALL else f"{rate:,.0f}/s"

    with closing(Runner(race.ours, workload)) as ours:
        ours.wait()
        if not race.peers:
            yield [race.ours.name, "", figure([ours.run() for _ in range(rounds)]), "", "", ""]
        for entry in race.peers:
            with closing(Runner(entry, workload)) as peer:
                peer.wait()
                ratios = [ours.run() / peer.run() for _ in range(rounds)]
            own = ours.rates[-rounds:]
            yield [
                race.ours.name,
                entry.name,
                figure(own),
                figure(peer.rates),
                f"**{statistics.median(ratios):.2f}×** ({min(ratios):.2f}–{max(ratios):.2f})",
                f"{ours.warm_up_seconds:.1f} s, {peer.warm_up_seconds:.1f} s",
            ]


def main() -> None:
    groups = [*dict.fromkeys(race.group for race in races()), "compilations"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="sample", help="as for `medner train`; its dev texts are predicted on")
    parser.add_argument("--encoder", help="a BERT on the Hub or in a folder; by default a random BERT-base")
    parser.add_argument("--student", type=Path, help="a run of configs/fast.py; by default one is trained briefly")
    parser.add_argument("--only", nargs="+", choices=groups, help="by default, all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--characters", type=int, default=10_000, help="to predict on")
    parser.add_argument("--peers", metavar="TEXT", default="", help="only the peers whose name holds this")
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.data, ReadConfig())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEDNER_CACHE"] = f"{scratch}/cache"  # An empty cache, so that compiling is seen.
        folder, train, only = Path(scratch), list(corpus.train.documents), arguments.only or groups
        texts = first_texts([document.text for document in [*corpus.dev.documents, *train]], arguments.characters)
        usual = Workload(folder, train, texts, corpus.train.labels, arguments.student or folder / "student", steps=6)
        apart("peer_side.write_encoder", usual, arguments.encoder)
        device = apart("medner_side.write_models", usual)
        print(f"{device}; {corpus.name}; medians of {arguments.rounds} rounds; /s is real characters a second.\n")
        print("| Work | Against | Ours | Peer | Ratio (range) | Warm-up: ours, peer |\n|---|---|--:|--:|--:|--:|")
        for race in (race for race in races() if race.group in only):
            chosen = race._replace(peers=[peer for peer in race.peers if arguments.peers in peer.name])
            for row in rows(chosen, usual, arguments.rounds):
                print(f"| {' | '.join(row)} |", flush=True)
        if "compilations" in only:
            steps, predictors = apart("medner_side.compilations", usual)
            print(f"\nCompilations: {steps} of the training step, {predictors} of the predictor.")


if __name__ == "__main__":
    main()
