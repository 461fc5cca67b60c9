"""The learning rate, and when training stops."""

import math
import time
from typing import Any

import keras

from clue_tf.errors import ClueError
from clue_tf.settings import TrainingSettings

Logs = dict[str, float]

_WARM_UP = 0.05  # the share of the steps over which the learning rate rises
_STATE = ("step", "best_step", "best_score", "stopped_by", "_best_loss", "_last_gain")


class Schedule(keras.callbacks.Callback):
    """Sets the rate, knows the best evaluation, and stops `fit`. An epoch is `eval_every` steps."""

    def __init__(
        self, settings: TrainingSettings, seconds: float = math.inf, *, keep_last: bool = False
    ) -> None:
        """It stops after `seconds`. With `keep_last`, the latest step counts as the best."""
        super().__init__()
        assert settings.eval_every
        assert settings.max_steps
        self.settings, self._keep_last = settings, keep_last
        self.eval_every, self.max_steps = settings.eval_every, settings.max_steps
        self.time_limit = max(seconds, 1e-6)
        self.step = 0
        self.best_step = 0
        self.best_score = -1.0
        self.stopped_by: str | None = None
        self._best_loss = math.inf
        self._last_gain = 0
        self._is_short_epoch = False
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def last_step(self) -> int:
        """Where training will end unless the holdout score rises again or time runs out."""
        return min(self.max_steps, self._last_gain + self.settings.patience * self.eval_every)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_STATE, "seconds")}

    def restore(self, state: dict[str, Any]) -> None:
        for name in _STATE:
            setattr(self, name, state[name])
        self._started = time.monotonic() - state["seconds"]

    def divergence(self) -> ClueError:
        kept = f" The model of step {self.best_step:,} is kept." if self.best_step else ""
        return ClueError(
            f"The loss was no longer a number after step {self.step:,}.{kept} "
            "Try a lower learning_rate."
        )

    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        if self.settings.rate_decay:
            of_time = self.seconds / self.time_limit
            done = max(self.step / self.max_steps, of_time)
            warmed = (done + 1 / self.max_steps) / _WARM_UP
            share = max(min(warmed, (1 - done) / (1 - _WARM_UP), 1), 0)
            self.model.optimizer.learning_rate = share * self.settings.learning_rate

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        if not math.isfinite(logs["loss"]):
            raise self.divergence()
        self.step += 1
        if self.step >= self.max_steps:
            self.stopped_by = "max_steps"
        elif self.seconds >= self.time_limit:
            self.stopped_by = "time_limit"
        # The first epoch after a resume is a short one. Keras ends an epoch early only in order to
        # stop, so `on_epoch_end` takes that request back.
        self._is_short_epoch = self.step % self.eval_every == 0 and batch + 1 < self.eval_every
        self.model.stop_training |= bool(self.stopped_by or self._is_short_epoch)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if "val_loss" not in logs:  # a refit has no holdout
            return
        score, loss = logs[f"val_{self.settings.select_by}"], logs["val_loss"]
        if not math.isfinite(loss):
            raise self.divergence()
        if self._keep_last or score > self.best_score:
            self._last_gain = self.step
        # A lower loss breaks a tie, but does not restart the patience: it may fall for ever.
        if self._keep_last or (score, -loss) > (self.best_score, -self._best_loss):
            self.best_step, self.best_score, self._best_loss = self.step, score, loss
        if self.step >= self.last_step:
            self.stopped_by = self.stopped_by or "patience"
        if self.stopped_by or self._is_short_epoch:
            self.model.stop_training = bool(self.stopped_by)

    def on_train_end(self, logs: Logs | None = None) -> None:
        self.stopped_by = self.stopped_by or "callback"
