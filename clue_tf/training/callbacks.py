"""What is kept of each holdout evaluation."""

from collections.abc import Callable

import keras

from clue_tf.training.run_folder import RunFolder
from clue_tf.training.schedule import Logs, Schedule

LOSS_TERMS = ("classification_loss", "cluster_loss", "reconstruction_loss", "kl_loss")


class KeepBest(keras.callbacks.Callback):
    """Copies the best weights into `best`, an uncompiled twin of the network, and saves it."""

    def __init__(
        self, schedule: Schedule, network: keras.Model, save: Callable[[keras.Model], None]
    ) -> None:
        super().__init__()
        self._schedule, self._save = schedule, save
        self.best = type(network).from_config(network.get_config())

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self._schedule.best_step == self._schedule.step:
            for copy, weight in zip(self.best.weights, self.model.weights, strict=True):
                copy.assign(weight)
            self._save(self.best)


class WriteHistory(keras.callbacks.Callback):
    def __init__(self, schedule: Schedule, folder: RunFolder) -> None:
        super().__init__()
        self._schedule, self._folder = schedule, folder

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self._folder.add_history(
            {"step": self._schedule.step, "seconds": round(self._schedule.seconds, 2)}
            | {name: logs[name] for name in ("loss", *LOSS_TERMS) if name in logs}
            | {"holdout_loss": logs["val_loss"], "holdout_accuracy": logs["val_accuracy"]}
        )
