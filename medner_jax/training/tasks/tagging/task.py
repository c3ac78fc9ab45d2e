"""The tagger as a Task for the loop."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from medner_jax.corpora import Corpus, Split
from medner_jax.inference.building import build_recognizer
from medner_jax.inference.network import Network, usual_rows
from medner_jax.model.model import Model
from medner_jax.nn.formulation import Formulation
from medner_jax.nn.tagger import Params
from medner_jax.progress import format_count, say
from medner_jax.training import hosts
from medner_jax.training.step import Loss
from medner_jax.training.task import Task
from medner_jax.training.tasks.tagging.batches import Batches, make_examples
from medner_jax.training.tasks.tagging.distillation import label_with_teacher
from medner_jax.training.tasks.tagging.optimizer import make_optimizer
from medner_jax.training.tasks.tagging.scoring import SplitScores, score_split
from medner_jax.training.tasks.tagging.start import Start


def tagging_loss(model: Model, form: Formulation) -> Loss:
    tagger = model.tagger(form)
    return lambda params, part, key: tagger.apply({"params": params}, *part, method="loss", rngs={"dropout": key})  # type: ignore[return-value]


class DevScorer:
    """Scores weights on the dev set. It compiles its predictor once, and remembers each result."""

    def __init__(self, model: Model, network: Network, dev: Split) -> None:
        self._model, self.network, self._dev = model, network, dev
        self._earlier: dict[float, SplitScores] = {}

    def __call__(self, params: Params) -> dict[str, float]:
        """Compute the Task's dev metric. If statuses are learned, they count in choosing the best weights."""
        scored = self.score(dataclasses.replace(self._model, params=params), min_score=0)
        metric = {name: scored.scores[name] for name in ("f1", "precision", "recall")}
        if self._model.status_labels and "status" in scored.scores:
            metric = {"f1_with_status": scored.scores["status"]["end_to_end"]["f1"]} | metric
        self._earlier[next(iter(metric.values()))] = scored
        return metric

    def score(self, model: Model, *, min_score: float | None = None) -> SplitScores:
        return score_split(build_recognizer(model, network=self.network, min_score=min_score), self._dev, shared=True)

    def recall_scores(self, metric: float) -> SplitScores | None:
        """Return the latest result that had this metric, or None, as when it was computed before the run resumed."""
        return self._earlier.get(metric)


def make_tagging_task(
    start: Start, corpus: Corpus, devices: Sequence[Any], form: Formulation
) -> tuple[Task, DevScorer]:
    model, config, own = start.model, start.model.config, hosts.own_devices(devices)
    examples = make_examples(corpus.train.documents, model)
    if corpus.unlabelled and config.teacher:
        labelled = label_with_teacher(corpus.unlabelled.documents, config, model.labels, own)
        examples = examples * config.train.gold_repeats + make_examples(labelled, model, gave_terms=False)
    local = [devices.index(device) for device in own]
    batches = Batches(examples, model, devices=len(devices), local=local, one_shape=form.for_accelerator)
    epochs, steps = format_count(batches.epochs, "epoch"), format_count(batches.steps_per_epoch, "step")
    say(f"plan       {epochs} of {steps}, {format_count(config.train.batch_size, 'window')} a step")
    # Scoring shares device memory with the training state, so small training batches mean small scoring batches.
    network = Network(model, form, min(usual_rows(devices[0], model), 4 * batches.shapes[-1][0]), own)
    if form.for_accelerator:
        network.compile_one_shape_ahead(start.shapes)
    scorer = DevScorer(model, network, corpus.dev)
    names = (config.name, corpus.name, model.provenance.encoder)
    task = Task(
        title=" · ".join(filter(str.isascii, names)),  # Matplotlib's own fonts have no Chinese.
        loss=tagging_loss(model, form),
        batches=batches,
        optimizer=make_optimizer(config, batches.steps),
        dev_metric=scorer,
        describe_score=lambda name, score: f"{name.replace('f1', 'F1').replace('_', ' ')} {100 * score:.1f}",
        untrained_score=0,
        form=form,
    )
    return task, scorer
