"""Training by `model.fit`, and the callbacks that keep its best weights, its state and its log."""

import json
import logging
import math
import shutil
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import keras
import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from clue_tf.engine import streams
from clue_tf.engine.batches import Batches
from clue_tf.engine.devices import OneDevice, devices_for, shared_evenly, whole_state
from clue_tf.engine.interrupts import on_interrupt
from clue_tf.engine.schedule import Logs, Schedule
from clue_tf.errors import ClueError
from clue_tf.metrics import MEASURES
from clue_tf.runs.recorder import Recorder

log = logging.getLogger(__name__)

LOSS_TERMS = (
    *("classification_loss", "cluster_loss", "reconstruction_loss", "kl_loss"),
    *("alignment_loss", "contrastive_loss", "redundancy_loss"),
)
_SCORES = ("loss", *MEASURES)


def fit_network(
    network: keras.Model,
    train: Batches,
    holdout: Batches,
    schedule: Schedule,
    recorder: Recorder,
    save: Callable[[], None],
) -> None:
    """Leave `network` with its best weights. `save` is called whenever it has better ones."""
    settings: Any = schedule.settings
    train = shared_evenly(train, settings)
    devices = devices_for(network, train, settings)
    with recorder.scratch_file() as scratch, ShowProgress(schedule, recorder) as progress:
        best = KeepBest(network, schedule, scratch, save)
        checkpoints = Checkpoints(devices, schedule, scratch, recorder)
        if recorder.checkpoint and recorder.checkpoint.exists():
            checkpoints.read(recorder.checkpoint)
            log.info("Resuming after step %s", f"{schedule.step:,}")
        ours = [schedule, best, WriteHistory(schedule, recorder), progress]
        with on_interrupt(checkpoints.interrupt):
            devices.fit(
                streams.steps(train, settings.seed, schedule.step),
                streams.in_order(holdout),
                callbacks=[*ours, *recorder.callbacks, checkpoints],
                steps_per_epoch=schedule.eval_every,
                initial_epoch=schedule.step // schedule.eval_every,
                epochs=0 if schedule.stopped_by else schedule.max_steps,  # `schedule` stops it
                shuffle=False,
                verbose=0,
            )
        best.restore()


def refit_network(network: keras.Model, train: Batches, schedule: Schedule) -> None:
    """Take the schedule's steps on one device. The holdout is among the rows, so none is scored."""
    steps = streams.steps(train, schedule.settings.seed)
    with ShowProgress(schedule, Recorder()) as progress:
        options = {"steps_per_epoch": schedule.max_steps, "shuffle": False, "verbose": 0}
        network.fit(steps, callbacks=[schedule, progress], **options)


class KeepBest(keras.callbacks.Callback):
    """Calls `save` at each new best, and keeps those weights for `restore`.

    They are kept in the file `scratch`, since a large vocabulary's take half a gigabyte.
    """

    def __init__(
        self, network: Any, schedule: Schedule, scratch: IO[bytes], save: Callable[[], None]
    ) -> None:
        super().__init__()
        changing = set(map(id, network.changing_variables()))
        self._weights = [weight for weight in network.weights if id(weight) in changing]
        self._schedule, self._scratch, self._save = schedule, scratch, save

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self._schedule.best_step == self._schedule.step:
            self._save()
            self._scratch.seek(0)
            for weight in self._weights:
                np.save(self._scratch, weight.numpy())

    def restore(self) -> None:
        self._scratch.seek(0)
        for weight in self._weights:
            weight.assign(np.load(self._scratch))


class WriteHistory(keras.callbacks.Callback):
    """Adds a row to history.csv at each evaluation."""

    def __init__(self, schedule: Schedule, recorder: Recorder) -> None:
        super().__init__()
        self._schedule, self._recorder = schedule, recorder

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        # Evaluation skips the terms beside the classifier's, so later callbacks would log zeros.
        for name in LOSS_TERMS[1:]:
            logs.pop(f"val_{name}", None)
        self._recorder.add_history(
            {"step": self._schedule.step, "seconds": round(self._schedule.seconds, 2)}
            | {name: logs[name] for name in ("loss", *LOSS_TERMS) if name in logs}
            | {f"holdout_{name}": logs[f"val_{name}"] for name in _SCORES if f"val_{name}" in logs}
        )


class Checkpoints(keras.callbacks.Callback):
    """Writes all that training needs to resume: every so often, at an interrupt, and at the end.

    Keras's `BackupAndRestore` would lose the random state, the data's place and the best score.
    """

    def __init__(self, devices: OneDevice, schedule: Schedule, best: IO[bytes], recorder: Recorder):
        """`best` is the file that holds the best weights."""
        super().__init__()
        self._devices, self._schedule = devices, schedule
        self._best, self._recorder = best, recorder
        self._variables = whole_state(devices.network)
        self._written_at, self._is_interrupted = time.monotonic(), False

    def interrupt(self) -> None:
        self._is_interrupted = True

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        is_due = time.monotonic() - self._written_at >= self._schedule.settings.checkpoint_every
        if is_due or self._is_interrupted:
            self.on_train_end()

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._devices.gather()
        self._recorder.write_checkpoint(self._write)
        self._written_at = time.monotonic()
        if self._is_interrupted:
            raise KeyboardInterrupt

    def _write(self, path: Path) -> None:
        state = {"schedule": self._schedule.state(), "history": self._recorder.history}
        with ZipFile(path, "w") as archive:
            archive.writestr("state.json", json.dumps(state))
            with archive.open("variables", "w", force_zip64=True) as file:
                for variable in self._variables:
                    np.lib.format.write_array(file, np.asarray(variable.numpy()))
            with archive.open("best", "w", force_zip64=True) as file:
                self._best.seek(0)
                shutil.copyfileobj(self._best, file)

    def read(self, path: Path) -> None:
        try:
            with ZipFile(path) as archive:
                state: dict[str, Any] = json.loads(archive.read("state.json"))
                with archive.open("variables") as file:
                    for variable in self._variables:
                        variable.assign(np.lib.format.read_array(file))
                with archive.open("best") as file:
                    shutil.copyfileobj(file, self._best)
            self._schedule.restore(state["schedule"])
            self._recorder.history = state["history"]
        except (BadZipFile, ValueError, KeyError) as error:
            message = f"Cannot resume from {path}: {error}. Delete it to start again."
            raise ClueError(message) from error


class ShowProgress(keras.callbacks.Callback):
    """Shows a bar in a terminal, and otherwise a line for each evaluation, on standard error.

    Use it in a `with` block, which gives the cursor back however training ends.
    """

    def __init__(self, schedule: Schedule, recorder: Recorder) -> None:
        super().__init__()
        self._schedule, self._recorder = schedule, recorder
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
            self._holdout = f"  {self._recorder.on_holdout(measure, score)} (best {best:.1%})"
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
