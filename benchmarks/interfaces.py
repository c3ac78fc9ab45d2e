"""How fast a model answers through each interface, once its programs are compiled.

python benchmarks/interfaces.py MODEL ANNOTATED_FILE
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import medner_jax
from medner_jax.cli.process import keep_freed_memory

SENTENCE = "孩子咳嗽三天，昨晚发烧，医生说是支气管炎，开了阿莫西林颗粒。"


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after one run that compiles."""
    work()
    taken = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def command(*words: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, "-m", "medner_jax", *words], check=True, capture_output=True)


def main(model: str, path: str) -> None:
    print("| Interface | Median |\n|---|--:|")
    print(f"| `medner --help` | {seconds(command('--help'), 5):.2f} s |")
    print(
        f"| `medner predict --text`, one sentence | {seconds(command('predict', model, '--text', SENTENCE), 3):.1f} s |"
    )
    keep_freed_memory()
    recognizer, texts = medner_jax.load(model), [document.text for document in medner_jax.read(path)]
    latency = seconds(lambda: recognizer(SENTENCE), 20)
    print(f"| `recognizer(text)`, {len(SENTENCE)} characters | {1000 * latency:.0f} ms |")
    speed = sum(map(len, texts)) / seconds(lambda: list(recognizer.pipe(texts)), 3)
    print(f"| `recognizer.pipe`, {len(texts):,} texts | {speed:,.0f} characters/s |")
    exact = list(medner_jax.load(model, precision="float32").pipe(texts))
    kept = medner_jax.evaluate(recognizer, exact)["recall"]
    print(f"\nSpans that float32 finds, and the default precision too: {100 * kept:.2f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
