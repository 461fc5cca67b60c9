"""The one training path: fit a model, calibrate it on the holdout, and score the saved file."""

import logging
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from clue_tf.config import Config
from clue_tf.datasets.corpus import Rows
from clue_tf.metrics import score, warn_of_unseen
from clue_tf.model_kinds import BASELINE
from clue_tf.runs.finished import BEFORE_FINAL_PASS
from clue_tf.runs.recorder import Recorder
from clue_tf.runtime.classifier import load, open_model, raw_scores
from clue_tf.runtime.functions import Floats, softmax
from clue_tf.startup import start_tensorflow
from clue_tf.training.calibration import fit_confidence
from clue_tf.training.data import Data
from clue_tf.training.data_checks import data_counts
from clue_tf.training.recording import Fitted

log = logging.getLogger(__name__)


def train(data: Data, config: Config, folder: Recorder) -> dict[str, Any]:
    """Train the model that `config` describes, fill `folder`, and return its metrics."""
    vectors = data.vectors(config)
    warn_of_unseen(data.split.test.labels if data.split.test else [], data.labels)
    metrics = _fit_and_score(data, config, folder)
    metrics["data"] = data_counts(data)
    metrics["vectors"] = {
        "source": vectors.source,
        "whole_word_coverage": float(vectors.whole.mean()),
        "note": vectors.note,
    }
    if config.baseline and config.model != BASELINE:
        metrics["baseline"] = _baseline(data, config, folder)
    folder.write_metrics(metrics)
    return metrics


def _fit(data: Data, config: Config, folder: Recorder) -> Fitted:
    if config.kind.uses_tensorflow:
        start_tensorflow()
    return resolve_name(config.kind.method)(data, config, folder)


def _fit_and_score(data: Data, config: Config, folder: Recorder) -> dict[str, Any]:
    progress, final_pass = _fit(data, config, folder)
    holdout, test = data.split.holdout, data.split.test
    saved, model = open_model(folder.model)
    scores = raw_scores(model, holdout.texts)
    truth = holdout.label_numbers(data.labels)
    confidence = fit_confidence(scores, truth, rescale=config.calibrate)
    metrics = _scored("holdout", holdout, softmax(scores * confidence.factor), data.labels, folder)
    del model

    if config.final_pass and final_pass:
        log.info("Final pass of %s over the training and holdout rows", config.model)
        replace(saved, confidence=confidence).write(folder.path / BEFORE_FINAL_PASS)
        saved = final_pass(saved)
    replace(saved, confidence=confidence).write(folder.model)
    if test:
        log.info("Scoring %s on %s test rows", config.model, f"{len(test):,}")
        probabilities = load(folder.model).predict_proba(test.texts)
        metrics |= _scored("test", test, probabilities, data.labels, folder)
    return metrics | {
        "train_rows": len(data.split.train),
        "final_pass": bool(config.final_pass and final_pass),
        "model_bytes": folder.model.stat().st_size,
        **progress,
    }


def _scored(
    split: str, rows: Rows, probabilities: Floats, labels: list[str], folder: Recorder
) -> dict[str, Any]:
    predicted = [labels[best] for best in probabilities.argmax(axis=1)]
    folder.write_predictions(split, rows, predicted, probabilities.max(axis=1))
    scores = score(rows.labels, predicted, probabilities.max(axis=1), labels)
    return {f"{split}_{name}": value for name, value in scores.items()}


def _baseline(data: Data, config: Config, folder: Recorder) -> dict[str, Any]:
    """The scores of tf-idf with an SVM, as `--model tfidf-linear` gives them on these rows."""
    settings = config.model_dump(include={"seed", "class_weight"})
    # Without a test split, nothing would score the final pass.
    settings |= {"model": BASELINE, "final_pass": config.final_pass and bool(data.split.test)}
    same_rows = Data(data.split, settings)
    with folder.scratch_folder() as scratch:
        metrics = _fit_and_score(same_rows, same_rows.config, Recorder(scratch))
    kept = ("accuracy", "macro_f1", "calibration_error", "model_bytes")
    return {key: value for key, value in metrics.items() if key.endswith(kept)}
