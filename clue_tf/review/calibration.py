"""Fitting a model's probabilities and thresholds again, to other rows."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.preparation.split import without_texts
from clue_tf.review.labelled_rows import ModelPath, rows_for
from clue_tf.runs.overlap import texts_trained_on
from clue_tf.runtime.classifier import (
    Classifier,
    checked_texts,
    evidence_of,
    open_model,
    raw_scores,
)
from clue_tf.scope import Evidence, Limits, fit_limits
from clue_tf.text.sequences import Floats
from clue_tf.training.calibration import with_thresholds

log = logging.getLogger(__name__)


def calibrate(
    model: ModelPath,
    source: Source,
    *,
    out: ModelPath,
    out_of_scope: Iterable[str] | None = None,
    **reading: Any,
) -> Path:
    """Fit a model's probabilities and thresholds to new rows, as `clue-tf calibrate` does.

    The weights stay the same. Rows that the model's run trained on are left out.

    Args:
        model: A `.clue` file or a run folder.
        source: Labelled rows that the model has not seen, in any form that `train` takes.
        out: The model file to write, which must not exist yet.
        out_of_scope: Texts that belong to none of the classes. With them, the model is better at
            telling that a text is out of scope.
        **reading: Settings for how to read `source`: `field`, `text_columns`, `label_column`,
            `id_column`, `label_separator`, `label_map`, `empty_is_unlabelled`, `level_columns`,
            `out_of_scope_label`, `header` and `encoding`.
            By default, it is read by the columns that the model was trained on.

    Returns:
        The path of the new file.

    Raises:
        ClueError: `out` exists, or no row has a label that the model knows.
    """
    out = Path(out).expanduser()
    if out.exists():
        raise ClueError(f"{out} already exists. --out names a new file.")
    saved, classifier = open_model(Path(model))
    rows, task = rows_for(saved, source, reading).with_out_of_scope_apart(), saved.task
    if not set(saved.labels).intersection(rows.distinct_labels()):
        raise ClueError("No row has a label that the model knows.")
    if (trained_on := texts_trained_on(Path(model))) is not None:
        rows = without_texts(rows, trained_on, "rows to calibrate on")
    outside = [] if out_of_scope is None else [*checked_texts(out_of_scope, saved.columns)]
    if out_of_scope is not None and not outside:
        raise ClueError("There are no out-of-scope texts in what was given for them.")
    outside += rows.out_of_scope
    tokens, count = saved.tokenizer.of_texts(rows.texts + outside), len(rows)
    scores = raw_scores(classifier, tokens)
    # No class has an empty name, so every answer to a text from outside counts as wrong.
    targets = task.targets(rows.labels + [task.label_of("")] * len(outside), saved.labels)
    confidence = with_thresholds(
        _scaling(saved, scores, targets), task, scores, targets, saved.labels
    )

    def calibration_error(each: Confidence) -> float:
        found = task.probabilities(each.scaled(scores[:count]))
        return task.evaluate(rows.labels, found, saved.labels, each)["calibration_error"]

    errors = calibration_error(saved.confidence), calibration_error(confidence)
    log.info("On these rows, the calibration error goes from %.3f to %.3f.", *errors)
    calibrated = Classifier(replace(saved, confidence=confidence))
    evidence = evidence_of(calibrated, tokens, task.probabilities(confidence.scaled(scores)))
    limits = _limits(evidence, count, len(saved.labels))
    replace(saved, confidence=replace(confidence, scope=limits)).write(out)
    return out


def _scaling(saved: SavedModel, scores: Floats, targets: Any) -> Confidence:
    """Fit how scores become probabilities, and keep correcting skew if training did."""
    task, before = saved.task, saved.confidence
    # The file does not keep the classes' sizes, but its shifts follow their logarithms.
    class_rows = np.exp(before.shifts) if task.is_exclusive and before.shifts else None
    return task.confidence(
        scores,
        targets,
        rescale=True,
        measure=task.measure,
        class_rows=class_rows,
        favour_rare=bool(before.decision_weights),
    )


def _limits(evidence: Evidence, count: int, classes: int) -> Limits:
    """Fit the limits of the scope. The first `count` texts are in it, and any others are not."""
    inside, outside = evidence.take(slice(count)), evidence.take(slice(count, None))
    if not len(outside.known):
        return fit_limits(inside, classes)
    limits = fit_limits(inside, classes, outside)
    kept, flagged = inside.within(limits).mean(), 1 - outside.within(limits).mean()
    log.info("It keeps %.1f%% of them, and flags %.1f%% of the others.", 100 * kept, 100 * flagged)
    return limits
