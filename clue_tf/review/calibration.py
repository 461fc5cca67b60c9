"""Fitting a model's probabilities and thresholds again, to other rows."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.review.labelled_rows import ModelPath, rows_for, warn_if_trained_on
from clue_tf.runtime.classifier import open_model, raw_scores
from clue_tf.text.tokens import Tokens

log = logging.getLogger(__name__)


def calibrate(model: ModelPath, source: Source, *, out: ModelPath, **reading: Any) -> Path:
    """Do what `clue-tf calibrate` does, and return `out`, which must not exist yet."""
    if (out := Path(out).expanduser()).exists():
        raise ClueError(f"{out} already exists. --out names a new file.")
    saved, classifier = open_model(Path(model))
    rows, task, known = rows_for(saved, source, reading), saved.task, set(saved.labels)
    if not known.intersection(rows.distinct_labels()):
        raise ClueError("No row has a label that the model knows.")
    warn_if_trained_on(model, rows)
    scores = raw_scores(classifier, Tokens.of(map(saved.tokenizer, rows.texts), rows.texts))
    targets = rows.targets(saved.labels)
    confidence = task.confidence(scores, targets, rescale=True, measure=task.measure)
    before, after = (
        task.evaluate(rows.labels, task.probabilities(each.scaled(scores)), saved.labels, each)
        for each in (saved.confidence, confidence)
    )
    errors = before["calibration_error"], after["calibration_error"]
    log.info("On these rows, the calibration error goes from %.3f to %.3f.", *errors)
    replace(saved, confidence=confidence).write(out)
    return out
