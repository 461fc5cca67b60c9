"""The training loop. Unlike Keras's `fit`, it can stop and resume at any step, on any devices."""

import math
import time
from threading import Event
from typing import Any, Protocol

import keras
import tensorflow as tf

from clue_tf.errors import ClueError
from clue_tf.training import streams
from clue_tf.training.batches import Batches
from clue_tf.training.checkpoint import Checkpoint
from clue_tf.training.interrupts import on_interrupt
from clue_tf.training.schedule import Logs, Schedule


class Stepper(Protocol):
    def step(self, *, afresh: bool) -> Logs:
        """Take a step, and return the losses' means since the last that began `afresh`."""

    def gather(self) -> None:
        """Bring the network itself up to date."""

    def close(self) -> None: ...


class OneDevice:
    def __init__(self, network: keras.Model, batches: Batches, seed: int, first_step: int) -> None:
        network.make_train_function()
        self._network, self._batches = network, iter(streams.steps(batches, seed, first_step))

    def step(self, *, afresh: bool) -> Logs:
        if afresh:
            self._network.reset_metrics()
        return self._network.train_function(self._batches)

    def gather(self) -> None:
        pass

    def close(self) -> None:
        pass


def run_steps(
    network: keras.Model,
    stepper: Stepper,
    holdout: tf.data.Dataset,
    schedule: Schedule,
    checkpoint: Checkpoint,
    callbacks: list[Any],
) -> None:
    """`schedule` is the first of the callbacks. An epoch, to them, ends at each evaluation."""
    calls = keras.callbacks.CallbackList([schedule, *callbacks], model=network)
    interrupted, saved_at, afresh = Event(), time.monotonic(), True
    calls.on_train_begin()
    try:
        with on_interrupt(interrupted.set):
            while not (schedule.stopped_by or interrupted.is_set()):
                epoch, place = divmod(schedule.step, schedule.eval_every)
                calls.on_train_batch_begin(place)
                logs = {name: float(mean) for name, mean in stepper.step(afresh=afresh).items()}
                if not math.isfinite(logs["loss"]):
                    raise schedule.divergence()
                calls.on_train_batch_end(place, logs)
                if afresh := bool(schedule.stopped_by or place + 1 == schedule.eval_every):
                    stepper.gather()
                    scores = network.evaluate(holdout, verbose=0, return_dict=True)
                    calls.on_epoch_end(epoch, logs | {f"val_{key}": scores[key] for key in scores})
                if time.monotonic() - saved_at >= schedule.config.checkpoint_every:
                    stepper.gather()
                    checkpoint.write()
                    saved_at = time.monotonic()
            stepper.gather()
            checkpoint.write()
    except ClueError:  # raised between steps, where any other machines are listening
        stepper.close()
        raise
    stepper.close()
    if interrupted.is_set():
        raise KeyboardInterrupt
    calls.on_train_end()
