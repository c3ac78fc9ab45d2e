"""Compiles the real predictor and training step for an H100, on any machine, and counts what the card must do.

It needs the `cuda` extra, but no card and no network: only the weights' shapes matter. Counts are not speeds.
"""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax

from medner_jax import Config, Document, Entity, preset
from medner_jax.encoding.terms import Terms
from medner_jax.encoding.vocabulary import Vocabulary
from medner_jax.inference.network import Network, usual_rows
from medner_jax.model.model import Model
from medner_jax.nn.bert import Architecture
from medner_jax.nn.small import small_architecture
from medner_jax.nn.stacking import arrange_params
from medner_jax.runtime.compiler import choose_formulation
from medner_jax.training.step import first_state, make_step
from medner_jax.training.tasks.tagging.batches import Batches, make_examples
from medner_jax.training.tasks.tagging.optimizer import make_optimizer
from medner_jax.training.tasks.tagging.task import tagging_loss
from medner_jax.weights.self_check import BASE, LARGE

from described_card import CARDS, cost_of, described_device

ENCODERS = {"bert-base": Architecture(vocab_size=21128), "chinesebert-base": BASE, "chinesebert-large": LARGE}
_USABLE_MEMORY = 0.75  # What JAX takes of a card by default.


class Case(NamedTuple):
    config: str = "ours"
    encoder: str = "bert-base"
    card: str = "h100"
    precision: str = "auto"
    types: int = 11
    nested: bool = False
    status: bool = False
    rows: int | None = None
    step_rows: int = 12

    def __str__(self) -> str:
        unusual = (f"{name}={value}" for name, value in self._asdict().items() if value != self._field_defaults[name])
        return " ".join(unusual) or "default"


def every_case() -> Iterator[Case]:
    """Configs that differ only in their encoder's weights compile to the same programs, so one stands for all."""
    yield from (Case(), Case(encoder="chinesebert-base"), Case(encoder="chinesebert-large"))
    yield from (Case(precision="float32"), Case(nested=True), Case(nested=True, types=26), Case(status=True))
    yield from (Case(card="t4", encoder=encoder) for encoder in ENCODERS)
    seen: list[Any] = []
    for name in ["ours", *sorted(path.stem for path in (Path(__file__).parents[1] / "configs").glob("*.py"))]:
        config = preset(name)
        program = (config.model, dataclasses.replace(config.encoder, name="", stand_in=None))
        if seen and program not in seen:
            yield Case(config=name)
        seen.append(program)


def model_of(case: Case) -> tuple[Model, list[Document]]:
    """A model whose parameters are shapes, and texts that each fill one row."""
    config = preset(case.config).override({"train.batch_size": case.step_rows, "precision": case.precision})
    config = config.override({"model.decoder": "nested_crf"}) if case.nested else config
    labels = tuple(f"type{index}" for index in range(case.types))
    mention = Entity(0, 2, labels[0], "痛痛", status="present")
    documents = [Document("痛" * (config.model.max_length - 3), (mention,))] * case.step_rows
    model = Model(
        config,
        _architecture(config, ENCODERS[case.encoder]),
        Vocabulary(["[PAD]", "[UNK]", "[CLS]", "[SEP]"]),
        labels,
        {},
        status_labels=labels[:1] if case.status else (),
        terms=Terms.of(documents, labels, ()) if config.model.terms else None,
    )
    tagger = model.tagger()
    shapes = jax.eval_shape(lambda: tagger.init(jax.random.key(0), tagger.blank_rows()))["params"]
    return dataclasses.replace(model, params=shapes), documents


def _architecture(config: Config, pretrained: Architecture) -> Architecture:
    if config.encoder.kind == "pretrained":
        return pretrained
    dilations = () if config.encoder.is_static else config.encoder.dilations
    return small_architecture(pretrained.vocab_size, config.encoder.width, dilations)


def _cpu_seconds() -> float:
    """Of this process and its children, since XLA runs NVIDIA's assembler as a program of its own."""
    return sum(os.times()[:4])


def measure(case: Case, dump: Path | None = None) -> dict[str, dict[str, Any]]:
    device = described_device(CARDS[case.card])
    model, documents = model_of(case)
    form = choose_formulation(model.config.precision, "auto", device)
    network = Network(model, form, case.rows or usual_rows(device, model), [device])
    batches = Batches(make_examples(documents, model), model, devices=1, local=[0], one_shape=True)
    optimizer = make_optimizer(model.config, batches.steps)
    state = arrange_params(jax.eval_shape(lambda params: first_state(params, optimizer, 0), model.params), form)
    step = make_step(tagging_loss(model, form), optimizer, [device], form)

    def report(name: str, shape: tuple[int, int], trace: Callable[[], jax.stages.Traced]) -> dict[str, Any]:
        began = _cpu_seconds()
        compiled = trace().lower().compile()
        seconds, program, memory = _cpu_seconds() - began, compiled.as_text(), compiled.memory_analysis()
        assert program and memory
        if dump:
            dump.mkdir(parents=True, exist_ok=True)
            (dump / f"{name}.hlo").write_text(program, encoding="utf-8")
        cost = cost_of(program)
        held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
        return cost._asdict() | {
            "written_mb": round(cost.written_mb),
            "working_mb": round(memory.temp_size_in_bytes / 1e6),
            "total_mb": round((held + memory.temp_size_in_bytes) / 1e6),
            "compile_cpu_seconds": round(seconds, 1),
            "shape": shape,
        }

    largest = network.shapes[-1]
    return {
        "predict": report("predict", largest, lambda: network.trace(model.params, largest)),
        "step": report("step", batches.shapes[0], lambda: step.trace(state, batches(0)[0])),
    }


def fits(case: Case, found: dict[str, dict[str, Any]]) -> bool:
    """Dev is scored while the training state is on the card."""
    step, predict = found["step"], found["predict"]
    needed = step["total_mb"] + max(predict["total_mb"] - step["working_mb"], 0)
    return needed * 1e6 <= _USABLE_MEMORY * CARDS[case.card].memory_mib * 2**20


def main() -> None:
    usual = Case()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", default=usual.config)
    parser.add_argument("--encoder", choices=ENCODERS, default=usual.encoder)
    parser.add_argument("--card", choices=CARDS, default=usual.card)
    parser.add_argument("--precision", choices=["auto", "float32", "bfloat16"], default=usual.precision)
    parser.add_argument("--types", type=int, default=usual.types, help="11 types make 45 tags")
    parser.add_argument("--nested", action="store_true", help="with the nested decoder")
    parser.add_argument("--status", action="store_true", help="with a learned status")
    parser.add_argument("--rows", type=int, help="to predict at once; by default as `predict` does")
    parser.add_argument("--step-rows", type=int, default=usual.step_rows)
    parser.add_argument("--all", action="store_true", help="every config, encoder and card; fails if one does not fit")
    parser.add_argument("--json", action="store_true", help="one object for each case, on a line of its own")
    parser.add_argument("--dump", type=Path, metavar="DIR", help="write the compiled programs here")
    arguments = parser.parse_args()
    too_large = []
    if not arguments.json:
        print("| Case | Program | Launches | In loops | Written, MB | Working, MB | In all, MB | Compiling, CPU s |")
        print("|---|---|--:|--:|--:|--:|--:|--:|")
    for case in every_case() if arguments.all else [Case(**{name: vars(arguments)[name] for name in Case._fields})]:
        found = measure(case, arguments.dump)
        too_large += [] if fits(case, found) else [str(case)]
        if arguments.json:
            print(json.dumps(found | {"case": case._asdict()}), flush=True)
            continue
        for name, own in found.items():
            figures = " | ".join(f"{value:,}" for key, value in own.items() if key != "shape")
            print(f"| {case} | {name}, {' × '.join(map(str, own['shape']))} | {figures} |", flush=True)
    if too_large:
        sys.exit(f"These do not fit their card: {'; '.join(too_large)}.")


if __name__ == "__main__":
    main()
