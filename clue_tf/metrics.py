"""Scores of predicted labels against true ones."""

import logging
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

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
    classes: dict[str, ClassScores]


def score(truth: Sequence[str], predicted: Sequence[str], labels: Sequence[str]) -> Scores:
    """Score each class that is true of, or predicted for, some row. `labels` are the model's."""
    if unseen := sorted(set(truth) - set(labels)):
        log.warning("The model was not trained on %s: those rows count as wrong.", listing(unseen))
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
