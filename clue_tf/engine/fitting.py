"""Training by `model.fit`, with our callbacks around the user's."""

import logging
from collections.abc import Callable
from typing import Any

import keras

from clue_tf.engine import streams
from clue_tf.engine.batches import Batches
from clue_tf.engine.callbacks import KeepBest, WriteHistory
from clue_tf.engine.checkpoint import Checkpoints
from clue_tf.engine.interrupts import on_interrupt
from clue_tf.engine.progress import ShowProgress
from clue_tf.engine.replicas import devices_for, shared_evenly
from clue_tf.engine.schedule import Schedule
from clue_tf.runs.recorder import Recorder

log = logging.getLogger(__name__)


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
    with recorder.scratch_file() as scratch, ShowProgress(schedule) as progress:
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
    with ShowProgress(schedule) as progress:
        options = {"steps_per_epoch": schedule.max_steps, "shuffle": False, "verbose": 0}
        network.fit(steps, callbacks=[schedule, progress], **options)
