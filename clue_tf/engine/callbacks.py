"""What is kept of each holdout evaluation."""

from collections.abc import Callable
from typing import IO, Any

import keras
import numpy as np

from clue_tf.engine.schedule import Logs, Schedule
from clue_tf.metrics import MEASURES
from clue_tf.runs.recorder import Recorder

LOSS_TERMS = (
    *("classification_loss", "cluster_loss", "reconstruction_loss", "kl_loss"),
    "redundancy_loss",
)
_SCORES = ("loss", *MEASURES)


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
    def __init__(self, schedule: Schedule, recorder: Recorder) -> None:
        super().__init__()
        self._schedule, self._recorder = schedule, recorder

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        for name in LOSS_TERMS[1:]:  # evaluation skips these, and later callbacks would log zeros
            logs.pop(f"val_{name}", None)
        self._recorder.add_history(
            {"step": self._schedule.step, "seconds": round(self._schedule.seconds, 2)}
            | {name: logs[name] for name in ("loss", *LOSS_TERMS) if name in logs}
            | {f"holdout_{name}": logs[f"val_{name}"] for name in _SCORES if f"val_{name}" in logs}
        )
