"""Scores of predicted labels against true ones."""

import logging
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from clue_tf.errors import listing

log = logging.getLogger(__name__)


class ClassScores(TypedDict):
    precision: float
    recall: float
    f1: float
    rows: int


class Scores(TypedDict):
    rows: int
    accuracy: float
    macro_f1: float
    calibration_error: float
    classes: dict[str, ClassScores]


class Abstention(TypedDict):
    threshold: float
    coverage: float  # the share of rows that are answered
    precision: float | None  # the share of those that are right


def score(
    truth: Sequence[str], predicted: Sequence[str], probabilities: np.ndarray, labels: Sequence[str]
) -> Scores:
    """Score each class that is true of, or predicted for, some row.

    `probabilities` are those of the predicted labels, and `labels` are the model's.
    """
    from sklearn.metrics import precision_recall_fscore_support  # prediction has no scikit-learn

    unseen = sorted(set(truth) - set(labels))
    occurring = {*truth, *predicted}
    classes = [label for label in [*labels, *unseen] if label in occurring]
    number = {label: index for index, label in enumerate(classes)}
    true_ids = np.array([number[label] for label in truth])
    predicted_ids = np.array([number[label] for label in predicted])
    precision, recall, f1, rows = precision_recall_fscore_support(
        true_ids, predicted_ids, zero_division=0
    )
    return Scores(
        rows=len(truth),
        accuracy=float(np.mean(true_ids == predicted_ids)),
        macro_f1=float(f1.mean()),
        calibration_error=_calibration_error(true_ids == predicted_ids, probabilities),
        classes={
            label: ClassScores(
                precision=float(precision[i]),
                recall=float(recall[i]),
                f1=float(f1[i]),
                rows=int(rows[i]),
            )
            for i, label in enumerate(classes)
        },
    )


def warn_of_unseen(truth: Sequence[str], labels: Sequence[str]) -> None:
    if unseen := sorted(set(truth) - set(labels)):
        log.warning("The model was not trained on %s: those rows count as wrong.", listing(unseen))


def abstention(
    truth: Sequence[str], predicted: Sequence[str], probabilities: np.ndarray, threshold: float
) -> Abstention:
    correct = np.fromiter(map(str.__eq__, truth, predicted), bool)[probabilities >= threshold]
    precision = float(correct.mean()) if len(correct) else None
    return Abstention(threshold=threshold, coverage=len(correct) / len(truth), precision=precision)


def _calibration_error(correct: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between probability and accuracy, over 15 bins of equal width."""
    bins = np.minimum((probabilities * 15).astype(int), 14)
    return float(np.abs(np.bincount(bins, probabilities - correct)).sum() / len(correct))
