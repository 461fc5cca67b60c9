"""Fitting a Keras network, and keeping its best checkpoint."""

import logging
from dataclasses import replace
from typing import Any

import keras

from clue_tf.config import Config
from clue_tf.training import devices, streams
from clue_tf.training.budget import fewest_words, words_that_fit
from clue_tf.training.build import compile_network
from clue_tf.training.callbacks import KeepBest, WriteHistory
from clue_tf.training.data import Data
from clue_tf.training.progress import ShowProgress
from clue_tf.training.recording import saved_model, start_run
from clue_tf.training.run_folder import RunFolder
from clue_tf.training.schedule import Schedule

log = logging.getLogger(__name__)


def fit(data: Data, config: Config, folder: RunFolder) -> dict[str, Any]:
    """Leave the best model in `folder`, and return how training went."""
    if config.max_size:
        data = data.with_words(_words_in_budget(data, config))
        config = config.changed(max_words=len(data.vocabulary.words))
        log.info("The budget has room for %s words", f"{config.max_words:,}")
    network, config = compile_network(config, data)
    device = devices.device_name()
    devices.warn_of_unused_card()
    log.info(
        "Training %s (%s recipe) on %s in %s, XLA %s",
        *(config.model, config.recipe, device, config.precision, "on" if config.xla else "off"),
    )
    start_run(data, config, folder)
    schedule = _run_steps(network, data, config, folder)
    return {
        "train_seconds": round(schedule.seconds, 2),
        "steps": schedule.step,
        "best_step": schedule.best_step,
        "stopped_by": schedule.stopped_by,
        "device": device,
    }


def _words_in_budget(data: Data, config: Config) -> int:
    few = data.with_words(fewest_words(config))
    network, _ = compile_network(config, few)
    smallest = saved_model(few, config, *network.for_runtime())
    return words_that_fit(smallest, data.vocabulary.words, config)


def _run_steps(network: keras.Model, data: Data, config: Config, folder: RunFolder) -> Schedule:
    def save(best: keras.Model) -> None:
        saved_model(data, config, *best.for_runtime()).write(folder.model)

    schedule = Schedule(config)
    # The classifier never reads tf-idf, so without it evaluation skips the autoencoder.
    holdout = replace(data.encode(data.holdout_rows), tfidf=None)
    batches = data.train_batches if network.reads_tfidf else replace(data.train_batches, tfidf=None)
    with folder.scratch_file() as scratch, ShowProgress(schedule) as progress:
        keep_best = KeepBest(schedule, scratch, save)
        network.fit(
            streams.steps(batches, config.seed),
            steps_per_epoch=schedule.eval_every,
            epochs=-(-schedule.max_steps // schedule.eval_every),
            validation_data=streams.in_order(holdout),
            callbacks=[schedule, keep_best, WriteHistory(schedule, folder), progress],
            shuffle=False,
            verbose=0,
        )
    # Adam's moments belong to the last step, not the best, and would triple the file.
    network.compiled, network.optimizer = False, None
    folder.write_network(network)
    return schedule
