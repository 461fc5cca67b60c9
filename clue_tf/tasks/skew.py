"""Probabilities and answers where some classes are far rarer than others.

A model that learned from such rows is too sure that a text is of a common class, and one factor on
its scores cannot mend that. So each class also gets a shift. Even a true probability of a rare
class seldom passes a half, so the answers then lean towards the rare classes, as far as F1 gains.
"""

import numpy as np

from clue_tf.confidence import Confidence

# Classes are skewed if the largest has this many times the rows of the smallest, or of the median.
_TIMES_THE_SMALLEST = 8
_TIMES_THE_MEDIAN = 5
_ADDED_ROWS = 3
_OWN_SHIFT_DEVIATION = 0.5  # the prior's spread for the part of a shift that size does not explain
_HIGHEST_WEIGHT = 50
_LOWEST_THRESHOLD = 0.15  # or a class that cannot be learned would take many texts from the others


def is_skewed(class_rows: np.ndarray) -> bool:
    """Whether classes with these numbers of rows are uneven enough to correct for."""
    # The added rows keep a small sample of many even classes from seeming skewed by chance.
    ascending = np.sort(class_rows) + _ADDED_ROWS
    smallest, median, largest = ascending[0], ascending[(len(ascending) - 1) // 2], ascending[-1]
    return bool(largest >= min(_TIMES_THE_SMALLEST * smallest, _TIMES_THE_MEDIAN * median))


def added_bytes(classes: int) -> int:
    """The most that the shifts and the decision weights add to a model file."""
    return 40 + 4 * classes


def smoothed_labels(targets: np.ndarray, classes: int) -> np.ndarray:
    """One-hot labels, smoothed as in Platt's method, or faultless rows would mean certainty."""
    rows = len(targets)
    truth = np.full((rows, classes), 1 / (rows + 1) / classes)
    truth[np.arange(rows), targets] += rows / (rows + 1)
    return truth


def fit_scaling(
    scores: np.ndarray, targets: np.ndarray, trend: np.ndarray, *, favour_rare: bool
) -> Confidence:
    """The factor and the shifts that suit these held-out rows, and any decision weights.

    A rare class has too few rows to fit a shift freely. So the shifts are a fitted multiple of
    `trend`, such as the logarithm of each class's size, plus a small part of each class's own.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    classes = scores.shape[1]
    scores, trend = scores.astype(float), trend - trend.mean()
    truth = smoothed_labels(targets, classes)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        factor, slope, own = np.exp(parameters[0]), parameters[1], parameters[2:]
        logs = log_softmax(factor * scores + slope * trend + own, axis=1)
        errors = np.exp(logs) - truth
        of_shifts, pull = errors.sum(axis=0), own / _OWN_SHIFT_DEVIATION**2
        value = -np.vdot(truth, logs) + (slope**2 + own @ pull) / 2
        of_factor, of_slope = factor * np.vdot(errors, scores), of_shifts @ trend + slope
        return value, np.r_[of_factor, of_slope, of_shifts + pull]

    bounds = [(-3, 4), *[(None, None)] * (classes + 1)]
    best = minimize(loss, np.zeros(classes + 2), jac=True, bounds=bounds).x
    factor, shifts = float(np.exp(best[0])), best[1] * trend + best[2:]
    probabilities = np.exp(log_softmax(factor * scores + shifts, axis=1))
    weights = _tenths(_decision_weights(probabilities, shifts)) if favour_rare else ()
    return Confidence(round(factor, 3), shifts=_tenths(shifts), decision_weights=weights)


def _decision_weights(probabilities: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """A class's best threshold is half of the F1 that it can reach, as Lipton and others show.

    The F1 here is the one that the probabilities expect, since a rare class has too few rows to
    measure it. The weight is the odds against that threshold.
    """
    hits = -np.sort(-probabilities, axis=0).cumsum(axis=0)
    given = np.arange(1, len(probabilities) + 1)[:, None]
    best_f1 = (2 * hits / (given + hits[-1])).max(axis=0)
    thresholds = np.maximum(best_f1 / 2, _LOWEST_THRESHOLD)
    weights = (1 - thresholds) / thresholds
    # Where a shift lowers a class, its weight makes up for that. Otherwise a weak model would give
    # its rare classes even less often than it did without any of this.
    largest = hits[-1].argmax()
    undoing = weights[largest] * np.exp(shifts[largest] - shifts)
    return np.maximum(weights, np.minimum(undoing, _HIGHEST_WEIGHT))


def _tenths(values: np.ndarray) -> tuple[float, ...]:
    return tuple(round(value, 1) for value in values.tolist())
