"""Whether one model's answers are better than another's on the same rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from clue_tf.tasks.partial_label import known_among

Names = Iterable[Sequence[str]]  # each row's classes

_RESAMPLES = 4000


def paired_difference(truth: Names, ours: Names, theirs: Names) -> tuple[float, float, float]:
    """Our micro-F1 less theirs, and its 95% interval by a Bayesian bootstrap over the rows.

    With one label to a text, the micro-F1 is the accuracy. For the low end there is one more row
    that only they get right, and for the high end one that only we do. Without it, a few lucky rows
    would pass for a lead. With it, a lead in accuracy is beyond chance where the sign test says so.
    """
    counts = [
        (*_f1_counts(true, first), *_f1_counts(true, second))
        for true, first, second in zip(truth, ours, theirs, strict=True)
    ]
    # Rows with the same counts are alike to the bootstrap, so its time does not grow with the rows.
    kinds, times = np.unique(counts, axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    resampled = rng.standard_gamma(times, (_RESAMPLES, len(times))) @ kinds
    extra = max(np.average(kinds[:, 1], weights=times), 1) * rng.exponential(size=(_RESAMPLES, 1))
    low = np.quantile(_lead(resampled + extra * [0, 1, 1, 1]), 0.025)
    high = np.quantile(_lead(resampled + extra * [1, 1, 0, 1]), 0.975)
    return float(_lead(times @ kinds)), float(low), float(high)


def _lead(totals: np.ndarray) -> np.ndarray:
    """Our F1 less theirs. The last axis holds our numerator and denominator, and then theirs."""
    scores = totals[..., ::2] / totals[..., 1::2].clip(min=1e-9)
    return scores[..., 0] - scores[..., 1]


def _f1_counts(true: Sequence[str], given: Sequence[str]) -> tuple[int, int]:
    """What one row adds to the micro-F1's numerator and denominator."""
    counted = known_among(given, true)
    return 2 * len(counted.intersection(true)), len(true) + len(counted)


def is_beyond_chance(low: float, high: float) -> bool:
    """Whether the interval of a difference leaves out zero."""
    return low > 0 or high < 0
