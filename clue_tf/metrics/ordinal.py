"""The scores of classes that have an order."""

from typing import Any

import numpy as np

_RESAMPLES = 1000


def ordinal_scores(truth: np.ndarray, given: np.ndarray) -> dict[str, Any]:
    """The mean absolute error and Cohen's quadratic kappa, with Bayesian bootstrap intervals."""
    pairs, times = np.unique([truth, given], axis=1, return_counts=True)
    # Each row gets an exponential weight, so equal rows together get a gamma weight.
    resampled = np.random.default_rng(0).standard_gamma(times, (_RESAMPLES, len(times)))
    shares = np.vstack([times, resampled])
    shares = shares / shares.sum(axis=1, keepdims=True)
    (truth, given), gaps = pairs, pairs[0] - pairs[1]
    by_chance = shares @ (truth**2 + given**2) - 2 * (shares @ truth) * (shares @ given)
    each = {
        "mean_absolute_error": shares @ np.abs(gaps),
        "quadratic_kappa": 1 - shares @ gaps**2 / np.maximum(by_chance, 1e-12),
    }
    scores: dict[str, Any] = {}
    for name, values in each.items():
        scores[name] = float(values[0])
        scores[f"{name}_interval"] = np.quantile(values[1:], [0.025, 0.975]).tolist()
    return scores
