"""Times trained models in turn on a corpus's dev texts, on one sentence and as a command, against the first model.

python benchmarks/models.py DATA MODEL...
"""

import argparse
import statistics
from contextlib import ExitStack, closing
from pathlib import Path

from medner_jax import ReadConfig
from medner_jax.corpora import load_corpus

from racing import Entry, Runner
from workload import Workload

_WORK = {"prediction": "Many texts", "sentence": "One sentence", "command": "`medner predict --text`"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    texts = [document.text for document in load_corpus(arguments.data, ReadConfig()).dev.documents]
    workloads = [Workload(Path(), [], texts, (), student=model, steps=0) for model in arguments.models]
    print("| Work | Model | Speed | Against the first (range) |\n|---|---|--:|--:|")
    for maker, work in _WORK.items():
        entry = Entry(work, f"medner_side.{maker}", ("student",))
        with ExitStack() as stack:
            runners = [stack.enter_context(closing(Runner(entry, workload))).wait() for workload in workloads]
            for runner in runners * arguments.rounds:
                runner.run()
        for model, runner in zip(arguments.models, runners, strict=True):
            ratios = [own / first for own, first in zip(runner.rates, runners[0].rates, strict=True)]
            rate = statistics.median(runner.rates)
            speed = f"{rate:,.0f}/s" if maker == "prediction" else f"{1000 / rate:,.1f} ms"
            ratio = f"{statistics.median(ratios):.2f}× ({min(ratios):.2f}–{max(ratios):.2f})"
            print(f"| {work} | {model.name} | {speed} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
