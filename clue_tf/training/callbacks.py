"""What is kept of each holdout evaluation."""

from collections.abc import Callable
from typing import IO

import keras
import numpy as np

from clue_tf.runs.recorder import Recorder
from clue_tf.training.schedule import Logs, Schedule

LOSS_TERMS = (
    *("classification_loss", "cluster_loss", "reconstruction_loss", "kl_loss"),
    "redundancy_loss",
)
_SCORES = ("loss", "accuracy", "macro_f1")


class KeepBest(keras.callbacks.Callback):
    """Calls `save` at each new best, and leaves the network with the best weights.

    They wait in the file `scratch`, since a large vocabulary's take half a gigabyte.
    """

    def __init__(
        self, schedule: Schedule, scratch: IO[bytes], save: Callable[[keras.Model], None]
    ) -> None:
        super().__init__()
        self._schedule, self._scratch, self._save = schedule, scratch, save

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self._schedule.best_step == self._schedule.step:
            self._save(self.model)
            self._scratch.seek(0)
            for weight in self.model.weights:
                np.save(self._scratch, weight.numpy())

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._scratch.seek(0)
        for weight in self.model.weights:
            weight.assign(np.load(self._scratch))


class WriteHistory(keras.callbacks.Callback):
    def __init__(self, schedule: Schedule, folder: Recorder) -> None:
        super().__init__()
        self._schedule, self._folder = schedule, folder

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._folder.add_history(
            {"step": self._schedule.step, "seconds": round(self._schedule.seconds, 2)}
            | {name: logs[name] for name in ("loss", *LOSS_TERMS) if name in logs}
            | {f"holdout_{name}": logs[f"val_{name}"] for name in _SCORES if f"val_{name}" in logs}
        )
