"""Time and peak memory of `medner predict` as one text, and as a file, grows.

    python benchmarks/scaling.py [MODEL]

The default model is the tiny test fixture, so that reading, packing and writing dominate. Linux only.
"""

import csv
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from medner_jax.corpora.demonstration import sample_splits

TINY_MODEL = Path(__file__).parents[1] / "tests" / "fixtures" / "export-v1"
SENTENCES = [document.text for document in sample_splits()["train"].documents]


def measure(model: str, source: Path, out: Path) -> str:
    began = time.perf_counter()
    command = [sys.executable, "-m", "medner_jax", "predict", model, str(source), "--out", str(out), "--overwrite"]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command)}")
    return f"{time.perf_counter() - began:.1f} | {usage.ru_maxrss / 1024:.0f}"


def one_text(path: Path, characters: int) -> Path:
    text = "".join(SENTENCES)
    path.write_text((text * (characters // len(text) + 1))[:characters], encoding="utf-8")
    return path


def table(path: Path, rows: int) -> Path:
    with path.open("w", encoding="gb18030", newline="") as file:
        numbered = zip((f"{number:07}" for number in range(rows)), itertools.cycle(SENTENCES))
        csv.writer(file).writerows(itertools.chain([("id", "text")], numbered))
    return path


def main(model: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text, rows, lines = folder / "in.txt", folder / "in.csv", folder / "out.jsonl"
        print("| Input | Output | Seconds | Peak MB |\n|---|---|--:|--:|")
        for characters in (10_000, 100_000, 1_000_000):
            measure(model, one_text(text, characters), lines)  # Fills the compilation cache.
            print(f"| one text of {characters:,} characters | JSON Lines | {measure(model, text, lines)} |", flush=True)
        for count, (output, suffix) in itertools.product(
            (50_000, 500_000), {"JSON Lines": ".jsonl", "Excel": ".xlsx"}.items()
        ):
            figures = measure(model, table(rows, count), lines.with_suffix(suffix))
            print(f"| CSV of {count:,} rows | {output} | {figures} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else str(TINY_MODEL))
