"""Scores of predicted labels against true ones."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict
from unicodedata import normalize

import numpy as np

from clue_tf.errors import listing

if TYPE_CHECKING:
    from scipy.sparse import csr_array

log = logging.getLogger(__name__)

MEASURES = {"accuracy": "accuracy", "micro_f1": "micro F1", "macro_f1": "macro F1"}
# Of many labels nearly all are unlikely, and counting those would make any model look calibrated.
LEAST_CONSIDERED = 0.05


class ClassScores(TypedDict):
    precision: float
    recall: float
    f1: float
    rows: int
    misses: NotRequired[int]
    false_alarms: NotRequired[int]


class Scores(TypedDict):
    rows: int
    accuracy: float  # of whole answers, which must have every label and no other
    macro_f1: float
    calibration_error: float
    classes: dict[str, ClassScores]
    micro_f1: NotRequired[float]
    precision_at_1: NotRequired[float]
    precision_at_5: NotRequired[float]


class Abstention(TypedDict):
    threshold: float
    coverage: float  # the share of rows that are answered
    precision: float | None  # the share of the labels given that are right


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


def score_sets(
    truth: "csr_array",
    predicted: "csr_array",
    probabilities: np.ndarray,
    names: Sequence[str],
    known: np.ndarray | None = None,
) -> Scores:
    """For any number of labels a row. `probabilities` lack the last `names`, which are unseen.

    The macro F1 is over the classes that some row has. Only the cells that are `known` count, and
    `predicted` has no others.
    """
    if known is None:
        known = np.broadcast_to(True, truth.shape)
    elif known.any():
        scored = np.flatnonzero(known.any(axis=1))
        truth, predicted = truth[scored], predicted[scored]
        probabilities, known = probabilities[scored], known[scored]
    hits, rows, given = (each.sum(axis=0) for each in (truth * predicted, truth, predicted))
    f1, count = 2 * hits / (rows + given).clip(min=1), len(probabilities)
    likeliest = np.array([np.argsort(-row, kind="stable")[:5].copy() for row in probabilities])
    ranked = _cells(truth, np.indices(likeliest.shape)[0], likeliest).reshape(likeliest.shape)
    unknown = ~np.take_along_axis(known, likeliest, axis=1)
    considered = np.nonzero(
        (probabilities >= LEAST_CONSIDERED) & known[:, : probabilities.shape[1]]
    )
    return Scores(
        rows=count,
        micro_f1=2 * int(hits.sum()) / max(truth.nnz + predicted.nnz, 1),
        macro_f1=float(f1.sum() / max(np.count_nonzero(rows), 1)),
        precision_at_1=float(ranked[:, 0].sum() / max(count - unknown[:, 0].sum(), 1)),
        precision_at_5=float(ranked.sum() / max(5 * count - unknown.sum(), 1)),
        accuracy=float(np.mean(abs(truth - predicted).sum(axis=1) == 0)),
        calibration_error=_calibration_error(_cells(truth, *considered), probabilities[considered]),
        classes={
            names[i]: ClassScores(
                precision=int(hits[i]) / max(int(given[i]), 1),
                recall=int(hits[i]) / max(int(rows[i]), 1),
                f1=float(f1[i]),
                rows=int(rows[i]),
                misses=int(rows[i] - hits[i]),
                false_alarms=int(given[i] - hits[i]),
            )
            for i in np.flatnonzero(rows + given).tolist()
        },
    )


def _cells(matrix: "csr_array", rows: Any, columns: Any) -> np.ndarray:
    """SciPy gives a sparse array when no cell is asked for."""
    return matrix[rows.ravel(), columns.ravel()] > 0 if rows.size else np.zeros(0, bool)


def warn_of_unseen(truth: Iterable[str], labels: Sequence[str]) -> None:
    if unseen := sorted(set(truth) - set(labels)):
        log.warning("The model was not trained on %s: those rows count as wrong.", listing(unseen))
    spelled = {spelling_of(label): label for label in labels}
    if alike := [f"{x}={spelled[spelling_of(x)]}" for x in unseen if spelling_of(x) in spelled]:
        log.warning(
            "Some seem to be other spellings. --label-map renames them: %s.", listing(alike)
        )


def spelling_of(label: str) -> str:
    """The same for labels that differ only in case, spacing or how a number is written."""
    with suppress(ValueError):
        return str(float(label))
    return re.sub(r"[\s_-]+(?=\w)(?<!^-)", " ", normalize("NFKC", label).casefold()).strip(" .'\"")


def abstention(
    truth: Iterable[Sequence[str]],
    predicted: Iterable[Sequence[str]],
    surest: np.ndarray,
    threshold: float,
) -> Abstention:
    """It takes each row's true and predicted classes, and its highest probability."""
    answered = surest >= threshold
    pairs = compress(zip(truth, predicted, strict=True), answered)
    correct = [name in true for true, given in pairs for name in given]
    precision = float(np.mean(correct)) if correct else None
    return Abstention(threshold=threshold, coverage=float(answered.mean()), precision=precision)


def _calibration_error(correct: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between probability and accuracy, over 15 bins of equal width."""
    bins = np.minimum((probabilities * 15).astype(int), 14)
    return float(np.abs(np.bincount(bins, probabilities - correct)).sum() / max(len(correct), 1))
