"""Times medner-jax on a card against PyTorch, within a time limit, and prints each row as soon as it is measured.

It needs the `peers` extra, and no network: by default the encoder is a random BERT-base, and the corpus is the
packaged sample, repeated to the size of cMedQANER. A group's contenders compile together, and are timed one by one.
"""

import argparse
import dataclasses
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import medner_jax
from medner_jax import Document, Entity, ReadConfig
from medner_jax.corpora import load_corpus
from medner_jax.corpora.downloads import fetch

from racing import Entry, Runner, apart
from workload import Workload, first_texts

_SPLIT_CHARACTERS = {"train": 175_830, "dev": 15_025, "test": 18_563}  # cMedQANER's.
_TYPES, _TEXT_LENGTH = 11, 80  # Texts at least this long make about as many windows as cMedQANER has.
_PEERS = {"tuned": "eager", "compiled": "compiled", "graphs": "CUDA graphs"}
_LONGEST_WAIT = 130  # Seconds, for the training command or for a group to compile.
_CHUNKS_IN_A_ROUND = 3
_DENSE = "BERT + dense, no CRF"


class Race(NamedTuple):
    name: str
    ours: Entry
    rivals: Sequence[Entry]
    """The ratio is to the fastest of these."""
    others: Sequence[Entry] = ()
    batch: int = 0
    passes: int = 0
    """Over the weights for each token, if the share of the card's peak is wanted."""


def groups(styles: Sequence[str]) -> dict[str, list[Race]]:
    """The most important first. Training at 256 has a group of its own, since its contenders fill the card."""

    def against_pytorch(job: str, size: int) -> Race:
        ours = Entry("ours", f"medner_side.{job}", ("model", size) if job == "prediction" else (size,))
        rivals = [Entry(_PEERS[style], f"peer_side.{job}", (style, size)) for style in styles]
        dense = [Entry(_DENSE, f"peer_side.{job}", ("dense", size))] if (job, size) != ("training", 256) else []
        passes = 1 if job == "prediction" else 3
        return Race(f"{job.capitalize()}, batch {size}", ours, rivals, dense, size, passes)

    def chunks_against_scan(rows: int, types: int) -> Race:
        chunks, scan = (
            Entry(name, "medner_side.crf", ("decode", name == "chunks", rows, types)) for name in ("chunks", "scan")
        )
        return Race(f"CRF in chunks, {rows} rows of {4 * types + 1} tags, calls", chunks, [scan])

    network = Race("The network alone, 256 rows, tokens", Entry("ours", "medner_side.network", (256,)), [], passes=1)
    return {
        "prediction": [*(against_pytorch("prediction", size) for size in (256, 32, 1)), network],
        "training": [against_pytorch("training", size) for size in (32, 1)],
        "training-256": [against_pytorch("training", 256)],
        "crf": [chunks_against_scan(*sizes) for sizes in ((4, 11), (64, 11), (256, 11), (64, 26), (192, 26))],
    }


def write_corpus(folder: Path) -> None:
    """The sample's texts, joined and repeated to the size of cMedQANER, and with as many types."""
    sample = load_corpus("sample", ReadConfig()).train
    names = {label: sample.labels[index % _TYPES] for index, label in enumerate(sample.labels)}
    parts, numbers = itertools.cycle(sample.documents), itertools.count()
    for split, characters in _SPLIT_CHARACTERS.items():
        documents = []
        while characters > 0:
            text, entities = f"{next(numbers)}，", list[Entity]()
            while len(text) < _TEXT_LENGTH:
                part, at = next(parts), len(text)
                entities += [Entity(at + e.start, at + e.end, names[e.label], e.text) for e in part.entities]
                text += part.text
            documents.append(Document(text, tuple(entities)))
            characters -= len(text)
        medner_jax.write(documents, folder / f"{split}.jsonl")


def time_the_command(workload: Workload, data: str, flags: Sequence[str], deadline: float) -> str:
    """The run then serves as the model of the other rows, so that they find as many entities as a real one does."""
    words = ["train", "--config", "ours", "--data", data, "--encoder.name", workload.encoder, "--out", workload.model]
    began = time.monotonic()
    command = [sys.executable, "-m", "medner_jax", *map(str, words), *flags]
    try:
        subprocess.run(command, check=True, stdout=sys.stderr, timeout=min(deadline - began, _LONGEST_WAIT))
    except subprocess.SubprocessError:
        outcome = f"unfinished after {time.monotonic() - began:.0f} s, so the rows below have an untrained head"
        apart("medner_side.write_models", workload)
        return outcome
    return f"{time.monotonic() - began:.1f} s"


def measured(races: Sequence[Race], workload: Workload, peak_tokens: float, deadline: float) -> Iterator[list[str]]:
    with ExitStack() as stack:
        started: list[dict[Entry, Runner]] = []
        for race in races:
            started.append({})
            for entry in (race.ours, *race.rivals, *race.others):
                texts = first_texts(workload.texts, _characters(race.batch, is_ours=entry == race.ours))
                runner = Runner(entry, dataclasses.replace(workload, texts=texts))
                started[-1][entry] = stack.enter_context(closing(runner))
        # A slow compilation costs its own figure, but leaves time to measure the rest.
        ready_by = time.monotonic() + min(0.7 * (deadline - time.monotonic()), _LONGEST_WAIT)
        ready = [{entry: each for entry, each in own.items() if each.is_ready_by(ready_by)} for own in started]
        for race, runners in zip(races, ready, strict=True):
            for runner in [*runners.values()] * 3:
                runner.run_by(deadline)
            rates = {entry: statistics.median(runner.rates) for entry, runner in runners.items() if runner.rates}
            yield _row(race, rates, peak_tokens)


def _characters(batch: int, *, is_ours: bool) -> int:
    """To predict on in a round. Ours needs several chunks of 16 calls to overlap the host's work with the card's.

    A peer reaches its full rate in a few batches, and would take too long over so many texts.
    """
    return 128 * batch * (16 * _CHUNKS_IN_A_ROUND if is_ours else 8) + 2_000


def _row(race: Race, rates: dict[Entry, float], peak_tokens: float) -> list[str]:
    def figure(entry: Entry) -> str:
        return f"{rates[entry]:,.0f}/s" if entry in rates else "not measured"

    own = rates.get(race.ours)
    share = f" ({race.passes * own / peak_tokens:.1%} of peak)" if own and race.passes else ""
    peers = "; ".join(f"{entry.name} {figure(entry)}" for entry in (*race.rivals, *race.others))
    rivals = [rates[entry] for entry in race.rivals if entry in rates]
    caveat = "" if len(rivals) == len(race.rivals) else ", of those measured"
    return [
        race.name,
        figure(race.ours) + share,
        peers,
        f"**{own / max(rivals):.2f}×**{caveat}" if own and rivals else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to `medner train`.", allow_abbrev=False
    )
    parser.add_argument("--data", help="as for `medner train`")
    parser.add_argument("--encoder", help="a BERT on the Hub or in a folder")
    parser.add_argument("--only", nargs="+", choices=list(groups(())), help="to go on with what a run left out")
    parser.add_argument("--peers", nargs="+", choices=list(_PEERS), default=list(_PEERS))
    parser.add_argument("--seconds", type=float, default=420, help="what is not measured by then is reported as such")
    parser.add_argument("--peak-tflops", type=float, default=989, help="dense bfloat16; 989 is an SXM H100 or H200")
    arguments, flags = parser.parse_known_args()
    deadline = time.monotonic() + arguments.seconds
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = arguments.data or str(folder / "corpus")
        if not arguments.data:
            write_corpus(Path(data))
        train = load_corpus(data, ReadConfig()).train
        if data == "cmedqaner":  # Its files are in the cache, which is about to be emptied.
            data = str(fetch(data))
        # An empty cache, so that compiling is seen; and the contenders share the card's memory and the cores.
        os.environ |= {"MEDNER_CACHE": f"{scratch}/cache", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        os.environ |= {"TORCHINDUCTOR_COMPILE_THREADS": "2", "OMP_NUM_THREADS": "1"}
        texts = [document.text for document in train.documents]
        workload = Workload(folder, list(train.documents), texts, train.labels, student=Path(), steps=10)
        apart("peer_side.write_encoder", workload, arguments.encoder)
        outcome = time_the_command(workload, data, flags, deadline)
        print("\n| Work (/s is real characters a second) | Ours | Peers | Against the fastest |\n|---|--:|---|--:|")
        print(f"| `medner train --config ours`, nothing cached | {outcome} | | |", flush=True)
        device, operations = apart("medner_side.describe", workload)
        for name, races in groups(arguments.peers).items():
            if name not in (arguments.only or [name]):
                continue
            if time.monotonic() >= deadline:
                print(f"| Out of time: run again with `--only {name}` | | | |", flush=True)
                continue
            for row in measured(races, workload, 1e12 * arguments.peak_tflops / operations, deadline):
                print(f"| {' | '.join(row)} |", flush=True)
        print(f"\n{device}; {arguments.encoder or 'random BERT-base'}; medians of three rounds.")


if __name__ == "__main__":
    main()
