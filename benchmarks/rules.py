"""What the status rules cost: beside a model's prediction, and on texts built to make them slow.

python benchmarks/rules.py MODEL ANNOTATED_FILE
"""

import sys
import time
from collections.abc import Callable

import medner_jax
from medner_jax import Document, Entity, StatusConfig
from medner_jax.cli.process import keep_freed_memory, reduce_garbage_collection
from medner_jax.clinical.assessor import Assessor

# Each is repeated to fill one text. 痛 is a finding.
AWKWARD = [
    "痛", "痛、", "痛，", "无痛，", "无", "无、", "不", "痛吗", "痛吗？没有。", "如果痛", "可能",
    "是痛", "痛三天", "三", "1", "一天",
    "我妈有痛", "以前痛史", "痛可引起", "医生：痛吗患者：", " ", "痛 ", "\u200b", "的",
]  # fmt: skip


def seconds(work: Callable[[], object], repeats: int) -> float:
    taken = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return min(taken)


def per_character(assessor: Assessor, unit: str, length: int) -> float:
    text = "痛" + unit * (length // len(unit)) + "痛"
    document = Document(text, tuple(Entity(at, at + 1, "symptom", c) for at, c in enumerate(text) if c == "痛"))
    return seconds(lambda: assessor([document]), 2) / length


def main(model: str, path: str) -> None:
    keep_freed_memory()
    reduce_garbage_collection()
    texts = [document.text for document in medner_jax.read(path)]
    plain = medner_jax.load(model, status=StatusConfig(source="none"))
    found, assessor = list(plain.pipe(texts)), Assessor(plain.findings)
    tagging = seconds(lambda: list(plain.pipe(texts)), 3)
    rules = seconds(lambda: [assessor([document]) for document in found], 3)
    print(f"The rules take {rules:.2f} s, which is {rules / tagging:.0%} of the {tagging:.2f} s that tagging takes.")
    assessor = Assessor(["symptom"])
    costs = {unit: [per_character(assessor, unit, length) for length in (5_000, 50_000)] for unit in AWKWARD}
    steepest = max(costs, key=lambda unit: costs[unit][1] / costs[unit][0])
    slowest = max(costs, key=lambda unit: costs[unit][1])
    short, long = costs[steepest]
    print(f"At ten times the length, a character costs at most {long / short:.1f} times as much ({steepest!r}).")
    print(f"The slowest text takes {1e6 * costs[slowest][1]:.1f} µs a character ({slowest!r}).")


if __name__ == "__main__":
    main(*sys.argv[1:])
