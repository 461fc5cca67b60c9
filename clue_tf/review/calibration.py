"""Fitting a model's probabilities and thresholds again, to other rows."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.methods.calibration import with_thresholds
from clue_tf.preparation.split import without_texts
from clue_tf.review.labelled_rows import ModelPath, rows_for
from clue_tf.runs.overlap import texts_trained_on
from clue_tf.runtime.classifier import checked_texts, known_shares, open_model, raw_scores
from clue_tf.scope import Evidence, Limits, fit_limits
from clue_tf.tasks import skew

log = logging.getLogger(__name__)


def calibrate(
    model: ModelPath,
    source: Source,
    *,
    out: ModelPath,
    out_of_scope: Iterable[str] | None = None,
    **reading: Any,
) -> Path:
    """Do what `clue-tf calibrate` does, and return `out`, which must not exist yet.

    `out_of_scope` are texts that are of none of the classes.
    """
    if (out := Path(out).expanduser()).exists():
        raise ClueError(f"{out} already exists. --out names a new file.")
    saved, classifier = open_model(Path(model))
    rows, task = rows_for(saved, source, reading), saved.task
    if not set(saved.labels).intersection(rows.distinct_labels()):
        raise ClueError("No row has a label that the model knows.")
    if (trained_on := texts_trained_on(Path(model))) is not None:
        rows = without_texts(rows, trained_on, "rows to calibrate on")
    outside = [] if out_of_scope is None else [*checked_texts(out_of_scope, saved.columns)]
    if out_of_scope is not None and not outside:
        raise ClueError("There are no out-of-scope texts in what was given for them.")
    texts, count = rows.texts + outside, len(rows)
    tokens = saved.tokenizer.of_texts(texts)
    scores = raw_scores(classifier, tokens)
    # No class has an empty name, so every answer to a text from outside counts as wrong.
    targets = task.targets(rows.labels + [task.label_of("")] * len(outside), saved.labels)
    if task.is_exclusive and saved.confidence.shifts:  # it was trained on skewed classes
        has_class, trend = targets >= 0, np.array(saved.confidence.shifts)
        favour_rare = bool(saved.confidence.decision_weights)
        scaling = skew.fit_scaling(
            scores[has_class], targets[has_class], trend, favour_rare=favour_rare
        )
    else:
        scaling = task.confidence(scores, targets, rescale=True, measure=task.measure)
    confidence = with_thresholds(scaling, task, scores, targets)

    errors = []
    for each in (saved.confidence, confidence):
        found = task.probabilities(each.scaled(scores))
        scored = task.evaluate(rows.labels, found[:count], saved.labels, each)
        errors.append(scored["calibration_error"])
    log.info("On these rows, the calibration error goes from %.3f to %.3f.", *errors)
    known = known_shares(classifier.scorer, tokens.cut(saved.max_length))
    limits = _limits(Evidence.of(task, confidence, found, known), count, len(saved.labels))
    replace(saved, confidence=replace(confidence, scope=limits)).write(out)
    return out


def _limits(evidence: Evidence, count: int, classes: int) -> Limits:
    """The first `count` texts are in scope, and any others are not."""
    inside, outside = evidence.take(slice(count)), evidence.take(slice(count, None))
    if not len(outside.known):
        return fit_limits(inside, classes)
    limits = fit_limits(inside, classes, outside)
    kept, flagged = inside.within(limits).mean(), 1 - outside.within(limits).mean()
    log.info("It keeps %.1f%% of them, and flags %.1f%% of the others.", 100 * kept, 100 * flagged)
    return limits
