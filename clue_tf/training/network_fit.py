"""Fitting a Keras network, and keeping its best checkpoint."""

import logging
from dataclasses import replace

import keras
import numpy as np

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runs.recorder import Recorder
from clue_tf.text.vocabulary import Vocabulary
from clue_tf.training import devices, streams
from clue_tf.training.batches import Batches
from clue_tf.training.budget import fewest_words, words_that_fit
from clue_tf.training.build import compile_network
from clue_tf.training.callbacks import KeepBest, WriteHistory
from clue_tf.training.checkpoint import Checkpoint
from clue_tf.training.clusters import record_clusters
from clue_tf.training.data import Data
from clue_tf.training.linear_path import fit_linear_path, joined
from clue_tf.training.loop import OneDevice, Stepper, run_steps
from clue_tf.training.progress import ShowProgress
from clue_tf.training.pseudo_labels import pseudo_labelled
from clue_tf.training.recording import Fitted, record_config, saved_model, start_run
from clue_tf.training.replicas import Replicas, strategy_for
from clue_tf.training.schedule import Schedule

log = logging.getLogger(__name__)


def fit(data: Data, config: Config, folder: Recorder) -> Fitted:
    """Leave the best model in `folder`."""
    network, data, config = _ready(data, config)
    device = devices.device_name()
    if strategy := strategy_for(config):
        device += f" × {strategy.num_replicas_in_sync}"
    devices.warn_of_unused_card()
    log.info(
        "Training %s (%s recipe) on %s in %s, XLA %s",
        *(config.model, config.recipe, device, config.precision, "on" if config.xla else "off"),
    )
    start_run(data, config, folder)
    rows, batches, config = _training_rows(network, data, config)
    record_config(data, config, folder)

    schedule = _train(network, batches, data, config, folder)
    progress = {
        "train_seconds": round(schedule.seconds, 2),
        "steps": schedule.step,
        "best_step": schedule.best_step,
        "stopped_by": schedule.stopped_by,
        "device": device,
        "pseudo_labelled_rows": len(rows) - len(data.split.train),
        **(record_clusters(network, data, folder) if network.reads_tfidf else {}),
    }
    if not config.linear_path:
        return Fitted(progress)

    def final_pass(saved: SavedModel) -> SavedModel:
        path, _ = fit_linear_path(rows + data.split.holdout, data, config, choice)
        return replace(saved, weights=saved.weights | path)

    log.info("Fitting the linear path")
    path, choice = fit_linear_path(rows, data, config)
    joined(SavedModel.read(folder.model), path, data, config).write(folder.model)
    return Fitted(progress | {"train_seconds": round(schedule.seconds, 2)}, final_pass)


def help_the_chief(data: Data, config: Config) -> None:
    """Take this machine's share of each step, and write nothing."""
    network, data, config = _ready(data, config)
    _, batches, config = _training_rows(network, data, config)
    log.info("Training as a worker. The chief shows the progress and writes the run folder.")
    Replicas(strategy_for(config), network, batches, config).follow()


def _ready(data: Data, config: Config) -> tuple[keras.Model, Data, Config]:
    if strategy_for(config):
        config = config.changed(xla=False)  # it cannot compile a step that spans devices
    if config.max_size:
        data = data.with_words(_words_in_budget(data, config))
        config = config.changed(max_words=len(data.vocabulary.words))
        log.info("The budget has room for %s words", f"{config.max_words:,}")
    network, config = compile_network(config, data)
    return network, data, config


def _training_rows(
    network: keras.Model, data: Data, config: Config
) -> tuple[Rows, Batches, Config]:
    """With any pseudo-labelled ones, for which the settings may allow more steps."""
    rows, batches = data.split.train, data.train_batches
    if not network.reads_tfidf:
        return rows, replace(batches, tfidf=None), config
    if len(data.all_texts) > len(rows):
        rows += pseudo_labelled(network, data, config)
        batches = replace(data.encode(rows), weights=data.row_weights(rows))
        config = data.for_more_rows(config, len(rows))
    return rows, batches, config


def _words_in_budget(data: Data, config: Config) -> int:
    few = data.with_words(fewest_words(config))
    network, _ = compile_network(config, few)
    return words_that_fit(_saved(network, few, config), data.vocabulary.words, config)


def _saved(network: keras.Model, data: Data, config: Config) -> SavedModel:
    architecture, weights = network.for_runtime()
    if not config.knows_unseen_words:
        return saved_model(data, config, architecture, weights)
    words, vectors = data.all_vectors(config)
    unseen = vectors.matrix[len(data.vocabulary.words) :, : config.width]
    weights["words"] = np.vstack([weights["words"], unseen])
    return replace(saved_model(data, config, architecture, weights), vocabulary=Vocabulary(words))


def _train(
    network: keras.Model, batches: Batches, data: Data, config: Config, folder: Recorder
) -> Schedule:
    def save(best: keras.Model) -> None:
        _saved(best, data, config).write(folder.model)

    schedule = Schedule(config)
    # The classifier never reads tf-idf, so without it evaluation skips the autoencoder.
    holdout = streams.in_order(replace(data.encode(data.split.holdout), tfidf=None))
    with folder.scratch_file() as scratch, ShowProgress(schedule) as progress:
        checkpoint = Checkpoint(network, schedule, scratch, folder)
        checkpoint.read()
        if schedule.step:
            log.info("Resuming after step %s", f"{schedule.step:,}")
        stepper: Stepper = (
            Replicas(strategy, network, batches, config, schedule.step)
            if (strategy := strategy_for(config))
            else OneDevice(network, batches, config.seed, schedule.step)
        )
        callbacks = [KeepBest(schedule, scratch, save), WriteHistory(schedule, folder), progress]
        run_steps(network, stepper, holdout, schedule, checkpoint, callbacks)
    if folder.resumes:
        save(network)  # the file may be from later than the checkpoint
    # Adam's moments belong to the last step, not the best, and would triple the file.
    network.compiled, network.optimizer = False, None
    folder.write_network(network)
    return schedule
