"""95% intervals of scores, which stay sensible with few rows and with no mistakes.

SciPy's `bootstrap` gives an interval of no width when every row is right, and it would compute the
score from every row again for each resample.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Interval = list[float]  # the low end and the high end. It is a list so that JSON gives it back

_Z = 1.959964  # the standard deviations within which 95% of a normal distribution lies
_RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 50


def wilson(hits: Any, total: Any) -> tuple[Any, Any]:
    """The ends of Wilson's interval for a share, or for arrays of them. With no rows, 0 and 1."""
    variance = hits * (total - hits) / np.maximum(total, 1)
    centre, margin = hits + _Z**2 / 2, _Z * np.sqrt(variance + _Z**2 / 4)
    low, high = (centre - margin) / (total + _Z**2), (centre + margin) / (total + _Z**2)
    return np.where(hits > 0, low, 0), np.where(hits < total, high, 1)


def share_interval(hits: float, total: float) -> Interval:
    """The interval of a share, such as an accuracy."""
    return _rounded(*wilson(hits, total))


def f1_interval(hits: int, rows: int, given: int) -> Interval:
    """The interval of the F1 of a class that `rows` rows have, and that is `given` so often."""
    return _rounded(*_f1_ends(hits, rows + given))


def ratio_interval(numerators: NDArray[Any], denominators: NDArray[Any]) -> Interval:
    """The interval of a score, such as the micro F1, that is a ratio of two sums over rows."""
    from scipy.sparse import csr_array

    if denominators.max(initial=0) <= 1:
        return share_interval(numerators.sum(), denominators.sum())
    columns = csr_array(numerators[:, None]), csr_array(denominators[:, None])
    return _rounded(*_bootstrap(*columns))


def macro_f1_interval(
    truth: "csr_array", predicted: "csr_array", *, is_exclusive: bool
) -> Interval:
    """The interval of the mean F1 of the columns of two (rows, classes) matrices of zeros and ones.

    A bootstrap finds no doubt in a class whose few rows are all right, or all wrong. So the
    classes' own intervals are also combined, as in Zou and Donner's MOVER, and each end is the
    farther of the two.
    """
    if not truth.shape[1]:
        return [0.0, 1.0]
    hits, sizes = truth * predicted, truth + predicted
    low, high = _bootstrap(2 * hits, sizes)
    f1 = 2 * hits.sum(axis=0) / sizes.sum(axis=0)
    lows, highs = _f1_ends(hits.sum(axis=0), sizes.sum(axis=0))
    # Where classes exclude each other, a mistake counts against two, which doubles the variance.
    scale = (np.sqrt(2) if is_exclusive else 1) / len(f1)
    below, above = scale * np.linalg.norm(f1 - lows), scale * np.linalg.norm(highs - f1)
    # On few rows a class's F1 is biased low by about this much, and averaging does not cancel that.
    macro_f1 = f1.mean()
    bias = np.mean(macro_f1 * (1 - macro_f1) / sizes.sum(axis=0).clip(min=2))
    return _rounded(min(low, macro_f1 - below), max(high, macro_f1 + above + bias))


def calibration_interval(error: float, variances: NDArray[Any], count: int) -> Interval:
    """The interval of the calibration error of `count` probabilities, from its bins' variances.

    The error is off by no more than the sum of what the bins are off by. One more probability is
    allowed to be wholly wrong, as in the bootstrap.
    """
    noise = np.random.default_rng(0).normal(size=(_RESAMPLES, len(variances)))
    margin = (np.quantile(np.abs(noise) @ np.sqrt(variances), 0.95) + 1) / max(count, 1)
    return _rounded(error - margin, error + margin)


def _f1_ends(hits: Any, sizes: Any) -> tuple[Any, Any]:
    """F1 rises with the Jaccard index, which is a plain share and so has Wilson's interval."""
    low, high = wilson(hits, sizes - hits)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _bootstrap(numerators: "csr_array", denominators: "csr_array") -> tuple[float, float]:
    """Rubin's Bayesian bootstrap over rows, of the mean of the columns' ratios of sums.

    One more row of the usual size is wholly wrong for the low end, and wholly right for the high
    end. For a plain share, that gives the Clopper-Pearson interval.
    """
    from scipy.sparse import hstack

    rows, times = _distinct_rows(hstack([numerators, denominators], "csr"))
    usual_size = max(denominators.sum() / denominators.shape[0], 1) / denominators.shape[1]
    rng, lows, highs = np.random.default_rng(0), [], []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        # Each row gets an exponential weight, so equal rows together get a gamma weight.
        weights = rng.standard_gamma(times[:, None], (len(times), _RESAMPLES_AT_ONCE))
        above, below = np.split(rows.T @ weights, 2)
        extra = usual_size * rng.exponential(size=_RESAMPLES_AT_ONCE)
        lows.append(np.mean(above / (below + extra), axis=0))
        highs.append(np.mean((above + extra) / (below + extra), axis=0))
    return float(np.quantile(lows, 0.025)), float(np.quantile(highs, 0.975))


def _distinct_rows(matrix: "csr_array") -> tuple["csr_array", NDArray[Any]]:
    """Each distinct row and its count. A random projection tells sparse rows apart."""
    projected = matrix @ np.random.default_rng(0).random(matrix.shape[1])
    _, first, times = np.unique(projected, return_index=True, return_counts=True)
    return matrix[first], times


def _rounded(low: Any, high: Any) -> Interval:
    """The ends, rounded outwards so that the interval still holds its score."""
    return [max(float(np.floor(low * 1e6)) / 1e6, 0.0), min(float(np.ceil(high * 1e6)) / 1e6, 1.0)]
