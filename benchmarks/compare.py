"""Runs medner-jax and its peers in turn on the same texts, and prints the ratios as a Markdown table.

With no options it uses random weights and the packaged sample, and needs no network. It needs the `peers` extra.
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
from workload import Workload

_PER_CALL = ("crf", "sentence", "command")


class Race(NamedTuple):
    group: str
    ours: Entry
    peers: Sequence[Entry]
    passes: int = 0
    """Over the full model's weights for each token, where the share of a card's peak is wanted."""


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
    for size in (1, 32):
        for job, options, passes in (("training", (), 3), ("prediction", ("model",), 1)):
            peers = [_peer(tuned, job, "tuned", size), _peer("PyTorch, compiled", job, "compiled", size)]
            peers.append(_peer("PyTorch, compiled with CUDA graphs", job, "graphs", size))
            yield Race("gpu", _ours(f"Full model, {job}, batch {size}", job, *options, size), peers, passes)


def rows(race: Race, workload: Workload, rounds: int, peak_tokens: float) -> Iterator[list[str]]:
    """`peak_tokens` is how many tokens a second the card's peak would take through the full model."""

    def figure(rates: Sequence[float]) -> str:
        rate = statistics.median(rates)
        return f"{1000 / rate:,.{0 if rate < 10 else 2}f} ms" if race.group in _PER_CALL else f"{rate:,.0f}/s"

    with closing(Runner(race.ours, workload)) as ours:
        if not race.peers:
            yield [race.ours.name, "", figure([ours.run() for _ in range(rounds)]), "", "", ""]
        for entry in race.peers:
            with closing(Runner(entry, workload)) as peer:
                ratios = [ours.run() / peer.run() for _ in range(rounds)]
            own = ours.rates[-rounds:]
            share = f" ({race.passes * statistics.median(own) / peak_tokens:.1%} of peak)" if race.passes else ""
            yield [
                race.ours.name,
                entry.name,
                figure(own) + share,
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
    parser.add_argument("--only", nargs="+", choices=groups, help="by default, all that suit the device")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--characters", type=int, help="to predict on; by default 10,000, or 200,000 for gpu")
    parser.add_argument("--peak-tflops", type=float, default=989, help="dense bfloat16; 989 is an SXM H100 or H200")
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.data, ReadConfig())
    with tempfile.TemporaryDirectory() as scratch:
        # An empty cache, so that compiling is seen; and a card's memory is shared with the peer.
        os.environ |= {"MEDNER_CACHE": f"{scratch}/cache", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        folder, train = Path(scratch), list(corpus.train.documents)
        texts = [document.text for document in [*corpus.dev.documents, *train]]

        def workload(characters: int, steps: int) -> Workload:
            student = arguments.student or folder / "student"
            chosen = list(_first(texts, arguments.characters or characters))
            return Workload(folder, train, chosen, corpus.train.labels, student, steps)

        usual, large = workload(10_000, 6), workload(200_000, 50)
        apart("peer_side.write_encoder", large, arguments.encoder)
        device, operations = apart("medner_side.write_models", usual)
        only = arguments.only or ([name for name in groups if name != "gpu"] if device == "cpu" else ["gpu", "crf"])
        print(f"{device}; {corpus.name}; medians of {arguments.rounds} rounds; /s is real characters a second.\n")
        print("| Work | Against | Ours | Peer | Ratio (range) | Warm-up: ours, peer |\n|---|---|--:|--:|--:|--:|")
        for race in (race for race in races() if race.group in only):
            peak_tokens = 1e12 * arguments.peak_tflops / operations
            for row in rows(race, large if race.group == "gpu" else usual, arguments.rounds, peak_tokens):
                print(f"| {' | '.join(row)} |", flush=True)
        if "compilations" in only:
            steps, predictors = apart("medner_side.compilations", usual)
            print(f"\nCompilations: {steps} of the training step, {predictors} of the predictor.")


def _first(texts: Sequence[str], characters: int) -> Iterator[str]:
    """Round again, if there are too few."""
    while True:
        for text in texts:
            if characters <= 0:
                return
            characters -= len(text)
            yield text


if __name__ == "__main__":
    main()
