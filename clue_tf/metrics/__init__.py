"""Scores of predicted labels against true ones, each with its 95% interval."""

import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict
from unicodedata import normalize

import numpy as np

from clue_tf.errors import listing
from clue_tf.metrics.intervals import (
    Interval,
    calibration_interval,
    f1_interval,
    macro_f1_interval,
    ratio_interval,
    share_interval,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

log = logging.getLogger(__name__)

MEASURES = {"accuracy": "accuracy", "micro_f1": "micro F1", "macro_f1": "macro F1"}
# With several labels to a text, the calibration error leaves out lower probabilities than this.
# Nearly all labels are that unlikely, and counting them would make any model look calibrated.
LEAST_CONSIDERED = 0.05
_BINS = 15  # of equal width, for the calibration error


class ClassScores(TypedDict):
    precision: float
    precision_interval: Interval
    recall: float
    recall_interval: Interval
    f1: float
    f1_interval: Interval
    rows: int
    misses: NotRequired[int]
    false_alarms: NotRequired[int]


class Scores(TypedDict):
    rows: int
    accuracy: float  # an answer counts as right if it has every known label and no wrong one
    accuracy_interval: Interval
    macro_f1: float
    macro_f1_interval: Interval
    calibration_error: float
    calibration_error_interval: Interval
    classes: dict[str, ClassScores]
    micro_f1: NotRequired[float]
    micro_f1_interval: NotRequired[Interval]
    precision_at_1: NotRequired[float]
    precision_at_1_interval: NotRequired[Interval]
    precision_at_5: NotRequired[float]
    precision_at_5_interval: NotRequired[Interval]
    levels: NotRequired[list["Scores"]]  # of a tree, from its top
    mean_absolute_error: NotRequired[float]
    mean_absolute_error_interval: NotRequired[Interval]
    quadratic_kappa: NotRequired[float]
    quadratic_kappa_interval: NotRequired[Interval]
    out_of_scope: NotRequired[ClassScores]  # of the rows of no class


def score(
    truth: Sequence[str], predicted: Sequence[str], probabilities: np.ndarray, labels: Sequence[str]
) -> Scores:
    """The scores of one label a row, over the classes that are true of or given to some row.

    `probabilities` are those of the predicted labels, and `labels` are the model's.
    """
    from scipy.sparse import eye_array  # prediction has no SciPy

    unseen = sorted(set(truth) - set(labels))
    occurring = {*truth, *predicted}
    classes = [label for label in [*labels, *unseen] if label in occurring]
    number = {label: index for index, label in enumerate(classes)}
    one_hot = eye_array(len(classes), format="csr")
    has, given = (one_hot[[number[label] for label in each]] for each in (truth, predicted))
    is_right = (has * given).sum(axis=1) > 0
    return _common_scores(has, given, classes, is_right, probabilities, is_exclusive=True)


def score_sets(
    truth: "csr_array",
    predicted: "csr_array",
    probabilities: np.ndarray,
    names: Sequence[str],
    known: np.ndarray | None = None,
) -> Scores:
    """The scores of any number of labels a row, from (rows, `names`) matrices of zeros and ones.

    The last `names` may be classes that the model lacks, and `probabilities` has no columns for
    those. The macro F1 is over the classes that some row has. Only the cells that are `known`
    count, and `predicted` has no others. A row with no known cell is left out.
    """
    if known is None:
        known = np.broadcast_to(True, truth.shape)
    elif known.any():
        scored = np.flatnonzero(known.any(axis=1))
        truth, predicted = truth[scored], predicted[scored]
        probabilities, known = probabilities[scored], known[scored]

    cells = np.nonzero((probabilities >= LEAST_CONSIDERED) & known[:, : probabilities.shape[1]])
    scores = _common_scores(
        truth, predicted, names, _cells(truth, *cells), probabilities[cells], is_exclusive=False
    )
    shared, sizes = (truth * predicted).sum(axis=1), (truth + predicted).sum(axis=1)
    scores["micro_f1"], scores["micro_f1_interval"] = _ratio(2 * shared, sizes)

    likeliest = np.array([np.argsort(-row, kind="stable")[:5].copy() for row in probabilities])
    is_true = _cells(truth, np.indices(likeliest.shape)[0], likeliest).reshape(likeliest.shape)
    is_unknown = ~np.take_along_axis(known, likeliest, axis=1)
    at_1 = _ratio(is_true[:, 0], 1 - is_unknown[:, 0])
    at_5 = _ratio(is_true.sum(axis=1), 5 - is_unknown.sum(axis=1))
    scores["precision_at_1"], scores["precision_at_1_interval"] = at_1
    scores["precision_at_5"], scores["precision_at_5_interval"] = at_5
    return scores


def _common_scores(
    truth: "csr_array",
    predicted: "csr_array",
    names: Sequence[str],
    correct: np.ndarray,
    probabilities: np.ndarray,
    *,
    is_exclusive: bool,
) -> Scores:
    """Those of every task. The calibration error is that of `probabilities` against `correct`."""
    counts = np.array([each.sum(axis=0) for each in (truth * predicted, truth, predicted)], int)
    by_class: dict[str, ClassScores] = {}
    for name, (hits, rows, given) in zip(names, counts.T.tolist(), strict=True):
        if rows or given:
            by_class[name] = class_scores(hits, rows, given)
            if not is_exclusive:
                by_class[name].update({"misses": rows - hits, "false_alarms": given - hits})
    averaged = np.arange(len(names)) if is_exclusive else np.flatnonzero(truth.sum(axis=0))
    is_right = abs(truth - predicted).sum(axis=1) == 0
    error, error_interval = _calibration_error(correct, probabilities)
    return Scores(
        rows=len(is_right),
        accuracy=float(is_right.mean()),
        accuracy_interval=share_interval(is_right.sum(), len(is_right)),
        macro_f1=sum(each["f1"] for each in by_class.values()) / max(len(averaged), 1),
        macro_f1_interval=macro_f1_interval(
            truth[:, averaged], predicted[:, averaged], is_exclusive=is_exclusive
        ),
        calibration_error=error,
        calibration_error_interval=error_interval,
        classes=by_class,
    )


def class_scores(hits: int, rows: int, given: int) -> ClassScores:
    """The scores of a class that `rows` rows have, and that the model has `given` so often."""
    return ClassScores(
        precision=hits / max(given, 1),
        precision_interval=share_interval(hits, given),
        recall=hits / max(rows, 1),
        recall_interval=share_interval(hits, rows),
        f1=2 * hits / max(rows + given, 1),
        f1_interval=f1_interval(hits, rows, given),
        rows=rows,
    )


def _ratio(numerators: np.ndarray, denominators: np.ndarray) -> tuple[float, Interval]:
    """A score to whose numerator and denominator each row adds, and its interval."""
    numerators, denominators = numerators.astype(int), denominators.astype(int)
    value = float(numerators.sum() / max(denominators.sum(), 1))
    return value, ratio_interval(numerators, denominators)


def _cells(matrix: "csr_array", rows: Any, columns: Any) -> np.ndarray:
    """Whether each of these cells is set."""
    # SciPy would give a sparse array when no cell is asked for.
    return matrix[rows.ravel(), columns.ravel()] > 0 if rows.size else np.zeros(0, bool)


def warn_of_unseen(truth: Iterable[str], labels: Sequence[str]) -> None:
    """Warn of true classes that are not among a model's `labels`."""
    if unseen := sorted(set(truth) - set(labels)):
        log.warning("The model was not trained on %s: those rows count as wrong.", listing(unseen))
    spelled = {spelling_of(label): label for label in labels}
    if alike := [f"{x}={spelled[spelling_of(x)]}" for x in unseen if spelling_of(x) in spelled]:
        log.warning(
            "Some seem to be other spellings. --label-map renames them: %s.", listing(alike)
        )


def spelling_of(label: str) -> str:
    """One form for labels that differ only in case, spacing or how a number is written."""
    with suppress(ValueError):
        return str(float(label))
    return re.sub(r"[\s_-]+(?=\w)(?<!^-)", " ", normalize("NFKC", label).casefold()).strip(" .'\"")


def _calibration_error(correct: np.ndarray, probabilities: np.ndarray) -> tuple[float, Interval]:
    """The mean gap between probability and accuracy over the bins, and its interval."""
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    gaps = probabilities - correct
    error = float(np.abs(np.bincount(bins, gaps)).sum() / max(len(correct), 1))
    # A bin with few rows may show less variance than its own probabilities imply.
    variances = np.maximum(
        np.bincount(bins, gaps**2), np.bincount(bins, probabilities * (1 - probabilities))
    )
    return error, calibration_interval(error, variances, len(correct))
