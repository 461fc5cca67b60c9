"""Fitting a model's probabilities and thresholds again, to other rows."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.review.labelled_rows import ModelPath, rows_for, warn_if_trained_on
from clue_tf.runtime.classifier import checked_texts, evidence_of, open_model, raw_scores
from clue_tf.scope import Evidence, fit_limits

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
    warn_if_trained_on(model, rows)
    outside = [] if out_of_scope is None else [*checked_texts(out_of_scope, saved.columns)]
    if out_of_scope is not None and not outside:
        raise ClueError("There are no out-of-scope texts in what was given for them.")
    texts, count = rows.texts + outside, len(rows)
    tokens = saved.tokenizer.of_texts(texts)
    scores = raw_scores(classifier, tokens)
    # No class has an empty name, so every answer to a text from outside counts as wrong.
    targets = task.targets(rows.labels + [task.label_of("")] * len(outside), saved.labels)
    confidence = task.confidence(scores, targets, rescale=True, measure=task.measure)

    old, new = (task.probabilities(each.scaled(scores)) for each in (saved.confidence, confidence))
    errors = (
        task.evaluate(rows.labels, each[:count], saved.labels, confidence)["calibration_error"]
        for each in (old, new)
    )
    log.info("On these rows, the calibration error goes from %.3f to %.3f.", *errors)
    limits = _limits(evidence_of(classifier, tokens, new), count)
    replace(saved, confidence=replace(confidence, scope=limits)).write(out)
    return out


def _limits(evidence: Evidence, count: int) -> tuple[float, float]:
    """The first `count` texts are in scope, and any others are not."""
    inside, outside = (
        Evidence(*(x[part] for x in evidence)) for part in (slice(count), slice(count, None))
    )
    if not len(outside.known):
        return fit_limits(inside)
    limits = fit_limits(inside, outside)
    kept, flagged = inside.within(limits).mean(), 1 - outside.within(limits).mean()
    log.info("It keeps %.1f%% of them, and flags %.1f%% of the others.", 100 * kept, 100 * flagged)
    return limits
