"""Training by `model.fit`, with our callbacks around the user's."""

import logging
from collections.abc import Callable

import keras

from clue_tf.config import Config
from clue_tf.engine.callbacks import KeepBest, WriteHistory
from clue_tf.engine.checkpoint import Checkpoints
from clue_tf.engine.devices import OneDevice
from clue_tf.engine.interrupts import on_interrupt
from clue_tf.engine.progress import ShowProgress
from clue_tf.engine.replicas import devices_for, shared_evenly
from clue_tf.engine.schedule import Schedule
from clue_tf.runs.recorder import Recorder
from clue_tf.streams import datasets
from clue_tf.streams.batches import Batches

log = logging.getLogger(__name__)


def fit_network(
    network: keras.Model,
    train: Batches,
    holdout: Batches,
    config: Config,
    recorder: Recorder,
    save: Callable[[], None],
    *,
    keep_last: bool = False,
    final_pass: bool = False,
) -> Schedule:
    """Leave `network` with its best weights. `save` is called whenever it has better ones.

    With `keep_last`, the latest weights count as the best. A `final_pass` runs on one device, and
    shows no score, since it trains on the holdout.
    """
    schedule, train = Schedule(config, keep_last), shared_evenly(train, config)
    devices = OneDevice(network) if final_pass else devices_for(network, train, config)
    with recorder.scratch_file() as scratch, ShowProgress(schedule, not final_pass) as progress:
        best = KeepBest(network, schedule, scratch, save)
        checkpoints = Checkpoints(devices, schedule, scratch, recorder)
        if recorder.checkpoint and recorder.checkpoint.exists():
            checkpoints.read(recorder.checkpoint)
            log.info("Resuming after step %s", f"{schedule.step:,}")
        ours = [schedule, best, WriteHistory(schedule, recorder), progress]
        with on_interrupt(checkpoints.interrupt):
            devices.fit(
                datasets.steps(train, config.seed, schedule.step),
                datasets.in_order(holdout),
                callbacks=[*ours, *recorder.callbacks, checkpoints],
                steps_per_epoch=schedule.eval_every,
                initial_epoch=schedule.step // schedule.eval_every,
                epochs=0 if schedule.stopped_by else schedule.max_steps,  # `schedule` stops it
                shuffle=False,
                verbose=0,
            )
        best.restore()
    return schedule
