"""Training's progress on standard error: a bar in a terminal, a line an evaluation in a log."""

import logging
import math
from datetime import timedelta

import keras
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from clue_tf.engine.callbacks import LOSS_TERMS
from clue_tf.engine.schedule import Logs, Schedule
from clue_tf.metrics import MEASURES


class ShowProgress(keras.callbacks.Callback):
    """Use it in a `with` block, which gives the cursor back however training ends."""

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self._schedule = schedule
        quiet = not logging.getLogger(__name__).isEnabledFor(logging.INFO)
        self._console = Console(stderr=True, highlight=False, markup=False, quiet=quiet)
        self._live = Live("Compiling the model…", console=self._console, refresh_per_second=4)
        self._first_step: tuple[int, float] | None = None
        self._holdout = ""

    def __enter__(self) -> "ShowProgress":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        # The first step includes compiling, so the pace is measured from its end.
        self._first_step = self._first_step or (self._schedule.step, self._schedule.seconds)
        if self._console.is_terminal:
            self._draw(logs)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        measure = self._schedule.settings.select_by
        if f"val_{measure}" in logs:
            score, best = logs[f"val_{measure}"], self._schedule.best_score
            self._holdout = f"  holdout {MEASURES[measure]} {score:.1%} (best {best:.1%})"
        if self._console.is_terminal:
            self._draw(logs)
        else:
            self._console.print(f"{self._status()}  {_losses(logs)}", soft_wrap=True)

    def _draw(self, logs: Logs) -> None:
        spent = self._schedule.seconds
        line = Table.grid(padding=(0, 2))
        total = spent + (self._seconds_left() if self._has_pace() else math.inf)
        line.add_row(ProgressBar(1, spent / total, width=18), self._status())
        self._live.update(Group(line, _losses(logs)))

    def _status(self) -> str:
        left = timedelta(seconds=round(self._seconds_left())) if self._has_pace() else "?"
        return f"step {self._schedule.step:,}{self._holdout}  {left} left"

    def _has_pace(self) -> bool:
        return self._first_step is not None and self._schedule.step > self._first_step[0]

    def _seconds_left(self) -> float:
        assert self._first_step
        schedule, (first_step, first_seconds) = self._schedule, self._first_step
        pace = (schedule.seconds - first_seconds) / (schedule.step - first_step)
        allowed = schedule.time_limit - schedule.seconds
        return max(0, min(pace * (schedule.last_step - schedule.step), allowed))


def _losses(logs: Logs) -> str:
    terms = (
        f"{name.removesuffix('_loss')} {logs[name]:.3f}" for name in LOSS_TERMS if name in logs
    )
    return "losses: " + "  ".join(terms)
