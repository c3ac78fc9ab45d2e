"""Reporting on a run while it trains: the progress bar, the dev scores, and the history in its folder."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from medner_jax.progress import progress_bar, say
from medner_jax.training.metrics import Metrics

_LOSS_POINTS = 100
_MOST_STEPS_IN_A_POINT = 50


class Monitor:
    def __init__(self, folder: Path | None, title: str, *, step: int, steps: int, steps_per_epoch: int) -> None:
        """Start the progress bar. No files are written if `folder` is None, as it is on all hosts but the first."""
        self._title, self._steps, self._steps_per_epoch = title, steps, steps_per_epoch
        self._metrics = Metrics(folder, from_step=step) if folder else None
        self._recent: list[tuple[float, float, int]] = []
        self._since: float | None = None
        self._bar = progress_bar(
            total=steps,
            initial=step,
            desc="compiling",
            bar_format="{desc} {percentage:3.0f}%|{bar}| {n}/{total}{postfix}, {remaining} left",
            smoothing=0.05,
        )

    def compiled(self) -> None:
        """Start the clock after the first step, so that compile time does not count in the training speed."""
        if self._since is None:
            self._since = time.monotonic()
            self._bar.unpause()

    def stepped(self, step: int, loss: float, gradient_norm: float, characters: int) -> None:
        self._recent.append((loss, gradient_norm, characters))
        epoch, epochs = math.ceil(step / self._steps_per_epoch), self._steps // self._steps_per_epoch
        self._bar.set_description_str(f"epoch {epoch}/{epochs}", refresh=False)
        self._bar.update()
        if step % min(math.ceil(self._steps / _LOSS_POINTS), _MOST_STEPS_IN_A_POINT) == 0 or step == self._steps:
            losses, norms, sizes = zip(*self._recent, strict=True)
            now = time.monotonic()
            loss, speed = sum(losses) / len(losses), sum(sizes) / max(now - (self._since or now), 1e-9)
            self._recent, self._since = [], now
            self._bar.set_postfix_str(f"loss {loss:.3g}, {speed:,.0f} characters/s", refresh=False)
            self._log(step, {"loss": loss, "gradient_norm": max(norms), "characters_per_second": round(speed)})

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the time spent in this block out of the training speed."""
        began = time.monotonic()
        yield
        self._since = (self._since or began) + time.monotonic() - began

    def scored(
        self, step: int, scores: dict[str, float], describe: Callable[[str, float], str], *, is_best: bool
    ) -> None:
        first = describe(*next(iter(scores.items())))
        say(f"Epoch {step // self._steps_per_epoch}: dev {first}{' (best)' if is_best else ''}")
        self._log(step, {f"dev_{name}": value for name, value in scores.items()})
        if self._metrics:
            self._metrics.draw(self._title)

    def close(self) -> None:
        self._bar.close()
        if self._metrics:
            self._metrics.close()

    def _log(self, step: int, values: dict[str, float]) -> None:
        if self._metrics:
            self._metrics.log({"step": step, "epoch": round(step / self._steps_per_epoch, 4), **values})
