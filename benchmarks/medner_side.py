"""Our contenders. They tune the allocator, as the `medner` command does."""

import dataclasses
import subprocess
import sys
from functools import partial
from typing import Any

import jax
import numpy as np

import medner_jax
from medner_jax.cli.process import keep_freed_memory
from medner_jax.corpora import Corpus, Split
from medner_jax.encoding.packing import Piece
from medner_jax.encoding.windows import SPECIAL_TOKENS
from medner_jax.inference.forward import ModelForward
from medner_jax.model.export import read_export, write_export
from medner_jax.model.locating import find_model
from medner_jax.model.model import Model
from medner_jax.nn.crf import Chain, Transitions
from medner_jax.nn.stacking import arrange_params
from medner_jax.runtime.compiler import choose_formulation, compiler_options
from medner_jax.runtime.devices import replicate
from medner_jax.training.step import first_state, make_step
from medner_jax.training.tasks.tagging.batches import Batches, make_examples
from medner_jax.training.tasks.tagging.optimizer import make_optimizer
from medner_jax.training.tasks.tagging.start import Start
from medner_jax.training.tasks.tagging.task import tagging_loss

from racing import Work
from workload import CRF_LENGTH, CRF_ROWS, CRF_TYPES, SENTENCE, Workload

keep_freed_memory()


def write_models(workload: Workload) -> str:
    """The full model under an untrained head and, if none was given, a student. Returns the device's name."""
    config = medner_jax.preset("ours").override({"encoder.name": workload.encoder})
    split = Split("benchmark", workload.train)
    start = Start(config, Corpus("benchmark", split, split, None), None)
    model = dataclasses.replace(start.model, params=start.params())
    write_export(model, workload.model)
    if not workload.student.exists():
        # Trained a little, since random tags would make an entity of nearly every character.
        fast = medner_jax.preset("fast")
        settings = {"encoder.name": workload.encoder, "train.epochs": 1, "train.min_steps": 100}
        settings |= {"out": workload.student, "encoder.width": min(fast.encoder.width, model.architecture.hidden_size)}
        medner_jax.train(fast.override(settings), {"train": workload.train, "dev": workload.train[:50]})
    return jax.devices()[0].device_kind


def describe(workload: Workload) -> tuple[str, int]:
    """The device's name, and the operations that a token costs the full model."""
    model = read_export(find_model(workload.model))
    weights = [array.size for path, array in jax.tree.leaves_with_path(model.params) if path[-1].key != "embedding"]
    return jax.devices()[0].device_kind, 2 * sum(weights)


def training(workload: Workload, batch_size: int) -> Work:
    return _steps(read_export(find_model(workload.model)), workload, batch_size, workload.steps)


def _steps(model: Model, workload: Workload, batch_size: int, count: int | None) -> Work:
    """Steps from a real run's plan, packing included. With no `count`, a whole epoch."""
    devices = jax.devices()[:1]
    model = dataclasses.replace(model, config=model.config.override({"train.batch_size": batch_size}))
    form = choose_formulation("auto", "auto", devices[0])
    batches = Batches(make_examples(workload.train, model), model, devices=1, local=[0], one_shape=form.for_accelerator)
    optimizer = make_optimizer(model.config, batches.steps)
    step = make_step(tagging_loss(model, form), optimizer, devices, form)
    state = replicate(arrange_params(first_state(model.params, optimizer, 0), form), devices)

    def work() -> float:
        nonlocal state
        done = 0
        for number in range(count or batches.steps_per_epoch):
            batch, characters = batches(number % batches.steps)
            state, measures = step(state, batch)
            done += characters
            if devices[0].platform == "cpu":  # As in the loop: queued steps would each hold their working memory.
                jax.block_until_ready(measures)
        jax.block_until_ready(state)
        return done

    return work


def prediction(workload: Workload, which: str, batch_size: int | None = None) -> Work:
    """A `batch_size` of 1 sends one text at a time."""
    recognizer = medner_jax.load(getattr(workload, which), batch_size=batch_size)
    texts = workload.texts
    return lambda: sum(len(d.text) for d in (map(recognizer, texts) if batch_size == 1 else recognizer.pipe(texts)))


def network(workload: Workload, rows: int) -> Work:
    """Full rows in and spans out, with none of the host's other work."""
    recognizer = medner_jax.load(workload.model, batch_size=rows)
    forward = recognizer.forward
    assert isinstance(forward, ModelForward)
    model, length = forward.model, forward.model.config.model.max_length - SPECIAL_TOKENS
    piece = Piece(model.row_encoder().tokenize(SENTENCE * length), 0, 0, length, length)
    rows *= forward.network.device_count
    packed = model.row_encoder().pack([piece] * rows, [(row, 0) for row in range(rows)], (rows, piece.size))
    return lambda: forward.network.run(packed).spans.label.size


def sentence(workload: Workload, which: str) -> Work:
    recognizer = medner_jax.load(getattr(workload, which))
    return lambda: len([recognizer(SENTENCE)])


def command(workload: Workload, which: str | None) -> Work:
    words = ["predict", str(getattr(workload, which)), "--text", SENTENCE] if which else ["--help"]
    return lambda: len([subprocess.run([sys.executable, "-m", "medner_jax", *words], check=True, capture_output=True)])


def crf(_: Workload, job: str, chunked: bool = False, rows: int = CRF_ROWS, types: int = CRF_TYPES) -> Work:
    random, tags = np.random.default_rng(0), 4 * types + 1
    shapes = [(rows, CRF_LENGTH, tags), (tags,), (tags, tags), (tags,)]
    scores = jax.device_put([random.standard_normal(shape, np.float32) for shape in shapes])
    segments, gold = jax.device_put([np.full((rows, CRF_LENGTH), value, np.int32) for value in (1, 0)])

    def chain(scores: list[jax.Array], segments: jax.Array) -> Chain:
        return Chain(scores[0], Transitions(*scores[1:]), segments, masked=True, chunked=chunked)

    def loss(scores: list[jax.Array], segments: jax.Array, gold: jax.Array) -> jax.Array:
        return (chain(scores, segments).log_partition() - chain(scores, segments).path_score(gold)).sum()

    device = jax.devices()[0]
    jit = partial(jax.jit, compiler_options=compiler_options(choose_formulation("auto", "auto", device), device))
    viterbi = jit(lambda scores, segments: chain(scores, segments).best_path())
    gradient = jit(jax.value_and_grad(loss))
    if job == "decode":
        decode = jit(lambda *arrays: chain(*arrays).path_factors(chain(*arrays).best_path()))
        return lambda: len([jax.block_until_ready(decode(scores, segments))])
    if job == "viterbi":
        return lambda: len([np.asarray(viterbi(scores, segments)).tolist()])
    return lambda: len([jax.block_until_ready(gradient(scores, segments, gold))])


def compilations(workload: Workload) -> tuple[int, int]:
    """How often the training step and the predictor compile, over texts of every length and lots of every size."""
    compiled: list[str] = []

    def count(event: str, duration_secs: float, **_: Any) -> None:
        compiled.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(count)
    steps = 0
    for batch_size in (1, 16):
        epoch = _steps(read_export(find_model(workload.student)), workload, batch_size, None)
        compiled.clear()
        epoch()
        steps = max(steps, len(compiled))
    recognizer, text = medner_jax.load(workload.student), "".join(workload.texts) * 10
    compiled.clear()
    for length in [*range(1, 300), *range(300, 12_000, 199)]:
        recognizer(text[:length])
        list(recognizer.pipe([text[: length % 50]] * (length // 50)))
    return steps, len(compiled)
