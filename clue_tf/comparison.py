"""Whether one model's answers are better than another's on the same rows."""

from collections.abc import Iterable, Sequence

import numpy as np

Names = Iterable[Sequence[str]]  # each row's classes

_RESAMPLES = 4000


def paired_difference(truth: Names, ours: Names, theirs: Names) -> tuple[float, float, float]:
    """Our micro-F1 less theirs, and its 95% interval by a bootstrap over the rows.

    With one label to a text, the micro-F1 is the accuracy.
    """
    counts = [
        (*_f1_counts(true, first), *_f1_counts(true, second))
        for true, first, second in zip(truth, ours, theirs, strict=True)
    ]
    # Rows with the same counts are alike to the bootstrap, so its time does not grow with the rows.
    kinds, times = np.unique(counts, axis=0, return_counts=True)
    resampled = np.random.default_rng(0).multinomial(len(counts), times / len(counts), _RESAMPLES)
    totals = np.vstack([times, resampled]) @ kinds
    scores = totals[:, ::2] / totals[:, 1::2].clip(min=1)
    difference, *others = scores[:, 0] - scores[:, 1]
    low, high = np.quantile(others, [0.025, 0.975])
    return float(difference), float(low), float(high)


def _f1_counts(true: Sequence[str], given: Sequence[str]) -> tuple[int, int]:
    """What one row adds to the micro-F1's numerator and denominator."""
    # A partial label says which classes it decides, and the others do not count.
    counted = set(given).intersection(getattr(true, "known", given))
    return 2 * len(counted.intersection(true)), len(true) + len(counted)


def is_beyond_chance(low: float, high: float) -> bool:
    return low > 0 or high < 0
