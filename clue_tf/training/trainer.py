"""The one training path: fit a network, keep its best checkpoint, and score the saved file."""

import logging
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras

from clue_tf.config import Config
from clue_tf.datasets.sources import short_name
from clue_tf.metrics import score
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.runtime.classifier import load
from clue_tf.training import devices, streams
from clue_tf.training.build import compile_network
from clue_tf.training.callbacks import KeepBest, WriteHistory
from clue_tf.training.data import Data
from clue_tf.training.progress import ShowProgress
from clue_tf.training.run_folder import RunFolder
from clue_tf.training.schedule import Schedule

log = logging.getLogger(__name__)


def train(data: Data, config: Config, folder: RunFolder) -> dict[str, Any]:
    """Train the model that `config` describes, fill `folder`, and return its metrics."""
    vectors = data.vectors(config)
    network, config = compile_network(config, data)
    device = devices.device_name()
    devices.warn_of_unused_card()
    log.info(
        "Training %s (%s recipe) on %s in %s, XLA %s",
        *(config.model, config.recipe, device, config.precision, "on" if config.xla else "off"),
    )
    folder.start(
        {"source": data.source, "test_source": data.test_source}
        | config.model_dump()
        | {"versions": {name: version(name) for name in ("clue_tf", "keras")}}
    )
    folder.write_split(data.train_numbers, data.holdout_numbers)

    schedule = _fit(network, data, config, folder)
    train_seconds = schedule.seconds
    metrics = _score_saved_model(data, folder) | {
        "train_rows": len(data.train_numbers),
        "train_seconds": round(train_seconds, 2),
        "model_bytes": folder.model.stat().st_size,
        "steps": schedule.step,
        "best_step": schedule.best_step,
        "stopped_by": schedule.stopped_by,
        "device": device,
        "vectors": {
            "source": vectors.source,
            "whole_word_coverage": float(vectors.whole.mean()),
            "note": vectors.note,
        },
    }
    folder.write_metrics(metrics)
    return metrics


def _fit(network: keras.Model, data: Data, config: Config, folder: RunFolder) -> Schedule:
    schedule = Schedule(config)
    # The classifier never reads tf-idf, so without it evaluation skips the autoencoder.
    holdout = replace(data.encode(data.holdout_rows), tfidf=None)
    batches = data.train_batches if network.reads_tfidf else replace(data.train_batches, tfidf=None)
    with folder.scratch_file() as scratch, ShowProgress(schedule) as progress:
        keep_best = KeepBest(schedule, scratch, partial(_save, data, config, folder.model))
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


def _save(data: Data, config: Config, path: Path, network: keras.Model) -> None:
    architecture, weights = network.for_runtime()
    SavedModel(
        model=config.model,
        architecture=architecture,
        weights=weights,
        labels=data.labels,
        tokenizer=data.tokenizer,
        vocabulary=data.vocabulary,
        max_length=data.max_length,
        columns=data.columns,
        resplit=short_name(data.source) if config.split == "80-20" else None,
    ).write(path)


def _score_saved_model(data: Data, folder: RunFolder) -> dict[str, Any]:
    model = load(folder.model)
    metrics: dict[str, Any] = {}
    for split, rows in (("holdout", data.holdout_rows), ("test", data.test_rows)):
        if rows:
            log.info("Scoring the saved model on %s %s rows", f"{len(rows):,}", split)
            probabilities = model.predict_proba(rows.texts)
            predicted = [data.labels[best] for best in probabilities.argmax(axis=1)]
            folder.write_predictions(split, rows, predicted, probabilities.max(axis=1))
            scores = score(rows.labels, predicted, data.labels)
            metrics |= {f"{split}_{name}": value for name, value in scores.items()}
    return metrics
