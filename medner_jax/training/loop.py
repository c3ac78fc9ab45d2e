"""The training loop. It trains any Task, and knows nothing about tagging."""

import collections
import dataclasses
import math
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from medner_jax.config import Config
from medner_jax.errors import MednerError
from medner_jax.model.orbax_io import quiet_orbax
from medner_jax.nn.stacking import arrange_params, as_stored
from medner_jax.nn.tagger import Params
from medner_jax.progress import say, saying_if_slow
from medner_jax.runtime.devices import replicate
from medner_jax.training import hosts
from medner_jax.training.checkpoints import Checkpoints
from medner_jax.training.folder import RunFolder
from medner_jax.training.monitor import Monitor
from medner_jax.training.step import Batch, State, StepReport, first_state, make_step
from medner_jax.training.stopping import Stopped, stop_requests
from medner_jax.training.task import Task


@dataclass
class Progress:
    """The training state that a checkpoint holds besides its arrays."""

    step: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_score: float = -math.inf
    scorings_since_best: int = 0
    resumed_from_step: int = 0


class Loop:
    def __init__(self, task: Task, config: Config, folder: RunFolder, devices: Sequence[Any]) -> None:
        self._task, self._config, self._folder = task, config, folder
        self._local_devices = hosts.own_devices(devices)
        self._step = make_step(task.loss, task.optimizer, devices, task.form)
        self._checkpoints = Checkpoints(folder.checkpoints)
        self._unread: collections.deque[tuple[int, int, StepReport]] = collections.deque()
        # Read each loss this many steps late, so that an accelerator never waits for the host. A CPU would gain nothing
        # from that, and would hold the working memory of each queued step.
        self._steps_ahead = 0 if devices[0].platform == "cpu" else 2
        self._compiled_shapes: set[tuple[int, ...]] = set()
        self._stopping = False
        self._failure: Exception | None = None
        self.progress = Progress()

    def run(self, initial_params: Callable[[], Params], shapes: Params) -> Params:
        """Train from the last checkpoint, or else from `initial_params`, and return the best weights on dev."""
        with quiet_orbax(), closing(self._checkpoints):
            self._begin(initial_params, shapes)
            self._monitor = Monitor(
                self._folder.path if hosts.is_leader() else None,
                self._task.title,
                step=self.progress.step,
                steps=self._task.batches.steps,
                steps_per_epoch=self._task.batches.steps_per_epoch,
            )
            with closing(self._monitor), stop_requests() as signals:
                self._train(signals)
        return self._best

    def _begin(self, initial_params: Callable[[], Params], shapes: Params) -> None:
        def fresh(params: Params) -> State:
            return first_state(params, self._task.optimizer, self._config.seed)

        stored_shapes = (jax.eval_shape(fresh, shapes), shapes)
        stored = None

        def restore() -> dict[str, Any] | None:
            nonlocal stored
            stored, notes = self._checkpoints.restore(stored_shapes) or (None, None)
            return notes

        if notes := hosts.from_leader(restore):
            state, best = hosts.arrays_from_leader(stored, stored_shapes)
            self.progress = Progress(**notes | {"resumed_from_step": notes["step"]})
            say(f"Resuming from step {self.progress.step}.")
        else:
            best = initial_params()
            state = fresh(best)
        self._best = jax.tree.map(np.array, best)  # Copy it, because the state's buffers are donated.
        self._state = replicate(arrange_params(state, self._task.form), self._local_devices)

    def _train(self, signals: list[int]) -> None:
        batches, train, progress = self._task.batches, self._config.train, self.progress
        # With `min_steps` there may be many short epochs, but the dev set is scored at most `train.epochs` times.
        scoring_steps = batches.steps_per_epoch * math.ceil(batches.steps / batches.steps_per_epoch / train.epochs)
        self._began = time.monotonic() - progress.seconds
        saved_at = time.monotonic()
        while progress.step < batches.steps and not 0 < train.patience <= progress.scorings_since_best:
            batch, characters = batches(progress.step)
            with self._announcing_compilation(batch):
                self._state, report = self._step(
                    self._state, batch._replace(stopping=batch.stopping | bool(signals or self._failure))
                )
            self._monitor.compiled()
            progress.step += 1
            self._unread.append((progress.step, characters, report))
            # A single host need not agree with others on when to stop, so a stop request takes effect at once.
            self._stopping |= bool(signals or self._failure) and jax.process_count() == 1
            self._read_reports(leaving=self._steps_ahead)
            if progress.step % scoring_steps == 0 or progress.step == batches.steps:
                self._read_reports()
                with self._monitor.paused():
                    self._score()
            if self._stopping:
                hosts.from_leader(self._save_to_stop)
                raise Stopped(progress.step, signals[0] if signals else signal.SIGTERM)
            if hosts.is_leader() and not self._failure:
                with self._deferring_failure():
                    self._checkpoints.wait(only_if_done=True)
                    if time.monotonic() - saved_at >= train.checkpoint_seconds and progress.step < batches.steps:
                        self._save(wait=False)
                        saved_at = time.monotonic()
        hosts.from_leader(self._raise_failure)
        progress.seconds = time.monotonic() - self._began
        if progress.step < batches.steps:
            say(f"Stopping early: dev has not improved in {train.patience} scorings.")

    def _announcing_compilation(self, batch: Batch) -> AbstractContextManager[None]:
        shape = jax.tree.leaves(batch.parts)[0].shape
        if shape in self._compiled_shapes:
            return nullcontext()
        self._compiled_shapes.add(shape)
        return saying_if_slow(f"Compiling the training step for batches of shape {' × '.join(map(str, shape[2:]))}.")

    def _read_reports(self, *, leaving: int = 0) -> None:
        while len(self._unread) > leaving:
            step, characters, on_device = self._unread.popleft()
            loss, norm, stopping = (value.item() for value in jax.device_get(on_device))
            _require_finite(step, loss, norm)
            self._stopping |= stopping
            with self._deferring_failure():
                self._monitor.stepped(step, loss, norm, characters)

    def _score(self) -> None:
        progress = self.progress
        scores = self._task.dev_metric(self._state.params)
        score = next(iter(scores.values()))
        warming_up = (
            score <= self._task.untrained_score or progress.step <= self._config.train.warmup * self._task.batches.steps
        )
        improving = score > progress.best_score or warming_up
        progress.scorings_since_best = 0 if improving else progress.scorings_since_best + 1
        if is_best := score >= progress.best_score:
            progress.best_score, progress.best_step = score, progress.step
            jax.tree.map(np.copyto, self._best, as_stored(self._state.params))
        with self._deferring_failure():
            self._monitor.scored(progress.step, scores, self._task.describe_score, is_best=is_best)

    @contextmanager
    def _deferring_failure(self) -> Iterator[None]:
        """Store an error from writing files, to be raised later on all hosts.

        Only the first host writes. If it raised at once, the others would wait for it forever in the next step.
        """
        try:
            yield
        except (MednerError, OSError) as error:
            self._failure = self._failure or error

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _save_to_stop(self) -> None:
        self._raise_failure()
        self._save(wait=True)

    def _save(self, *, wait: bool) -> None:
        # Check the queued reports but leave them in the queue, because all hosts must read a stop request at the same
        # step.
        for step, _, report in self._unread:
            _require_finite(step, float(report.loss), float(report.gradient_norm))
        self.progress.seconds = time.monotonic() - self._began
        self._checkpoints.save(
            self.progress.step, (as_stored(self._state), self._best), dataclasses.asdict(self.progress)
        )
        if wait or self._config.backup:
            self._checkpoints.wait()
            self._folder.back_up(self.progress.step)


def _require_finite(step: int, loss: float, gradient_norm: float) -> None:
    if not (math.isfinite(loss) and math.isfinite(gradient_norm)):
        raise MednerError(
            f"The loss or its gradient stopped being finite at step {step}; nothing from then on was saved. "
            "Train into a new --out with a lower --train.encoder-rate or --train.head-rate."
        )
