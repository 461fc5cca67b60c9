"""All that training needs to go on as if it had never stopped."""

import json
import shutil
import time
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import keras
import numpy as np

from clue_tf.engine.devices import OneDevice, whole_state
from clue_tf.engine.schedule import Logs, Schedule
from clue_tf.errors import ClueError
from clue_tf.runs.recorder import Recorder


class Checkpoints(keras.callbacks.Callback):
    """Writes one between steps: every so often, at an interrupt, and at the end.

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
