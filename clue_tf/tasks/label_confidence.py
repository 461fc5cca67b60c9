"""Fitting the probabilities and the thresholds of texts with several labels, on held-out rows.

A cell is one label of one row. Unknown cells count in nothing here.
"""

from dataclasses import replace

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.tasks.label_targets import LabelTargets
from clue_tf.tasks.task import Array

_MOST_CELLS = 20_000  # a fit reads this many of the highest false cells, and as many of the rest
_SHIFT_PRIOR = 10  # the inverse variance of one label's shift about the common one
_NEWTON_STEPS = 6
_FEWEST_ROWS = 10  # that must have a label for it to get a threshold of its own
_GRID = np.arange(2, 99) / 100  # the thresholds to choose from


def fit_link(scores: Array, targets: LabelTargets) -> tuple[Confidence, float, float]:
    """Platt scaling through an arcsinh, since an SVM's scores are no multiple of the log-odds.

    Returns:
        The scaling, with one shift for all labels. Then the slope of the log-odds against the score
        where the answer is in doubt, and the mean cross-entropy of a row.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    values, truth, weights = _cells(scores, targets)
    middle, spread = float(np.median(values)), float(values.std()) or 1.0
    values = (values - middle) / spread

    def parts(parameters: Array) -> tuple[Array, Array, Array]:
        """Each cell's log-odds, its bent score, and the derivative of that by the score."""
        slope, shift, centre, bend = parameters
        stretched = bend * (values - centre)
        bent = np.arcsinh(stretched) / bend
        return slope * bent + shift, bent, 1 / np.sqrt(1 + stretched**2)

    def loss(parameters: Array) -> tuple[float, Array]:
        slope, _, centre, bend = parameters
        odds, bent, steepness = parts(parameters)
        errors = weights * (expit(odds) - truth)
        of_bend = slope * errors @ (steepness * (values - centre) - bent) / bend
        gradient = [errors @ bent, errors.sum(), -slope * errors @ steepness, of_bend]
        # The prior on the centre and the bend keeps the link nearly straight where rows are few.
        value = weights @ (np.logaddexp(0, odds) - truth * odds) + (centre**2 + bend**2) / 2
        return value, np.add(gradient, [0, 0, centre, bend])

    bounds = [(0.01, 100), (-50, 50), (-5, 5), (0.05, 20)]
    best = minimize(loss, [2.0, -3.0, 0.0, 0.5], jac=True, bounds=bounds)
    slope, shift, centre, bend = best.x.tolist()
    odds, _, steepness = parts(best.x)
    link = tuple(float(f"{x:.4g}") for x in (middle + spread * centre, spread / bend))
    in_doubt = np.average(steepness, weights=weights * expit(odds) * expit(-odds))
    confidence = Confidence(round(slope / bend, 3), link=link, shifts=(shift,))
    return confidence, float(slope * in_doubt / spread), float(best.fun) / len(scores)


def calibrated(scores: Array, targets: LabelTargets) -> Confidence:
    """One link for all labels, and a shift for each, which is shrunk towards the common one."""
    from scipy.special import expit

    common, _, _ = fit_link(scores, targets)
    odds, rows = common.scaled(scores), targets.has.sum(axis=0)
    own = np.zeros(scores.shape[1], np.float32)
    for _ in range(_NEWTON_STEPS):
        probabilities = targets.where_known(expit(odds + own), otherwise=0)
        slope = rows - probabilities.sum(axis=0) - _SHIFT_PRIOR * own
        curvature = (probabilities * (1 - probabilities)).sum(axis=0) + _SHIFT_PRIOR
        own += (slope / curvature).clip(-1, 1)
    return replace(common, shifts=tuple(round(common.shifts[0] + x, 1) for x in own.tolist()))


def _cells(scores: Array, targets: LabelTargets) -> tuple[Array, Array, Array]:
    """The cells' scores, truths and weights. A sample stands for the many plainly false cells."""
    is_false = targets.where_known(np.ones(scores.shape, bool), otherwise=False)
    is_false[targets.has.nonzero()] = False
    false = np.sort(scores[is_false])[::-1]
    step = 1 + len(false) // _MOST_CELLS
    true = scores[targets.has.nonzero()]
    parts = true, false[:_MOST_CELLS], false[_MOST_CELLS + step // 2 :: step]
    sizes = [*map(len, parts)]
    # The truths are smoothed as in Platt's method, or a faultless holdout means certainty.
    truth = np.repeat([1 - 1 / (len(true) + 2), *[1 / (len(false) + 2)] * 2], sizes)
    return np.concatenate(parts, dtype=float), truth, np.repeat([1, 1, step], sizes)


def highest(scores: Array, targets: LabelTargets, count: int) -> tuple[Array, ...]:
    """The rows and the columns of the `count` known cells with the highest scores, in no order."""
    if targets.known is not None:
        count = min(count, int(targets.known.mask.sum()))
    scores = targets.where_known(scores, otherwise=-np.inf)
    start = max(scores.size - count, 0)
    return np.unravel_index(np.argpartition(scores, start, axis=None)[start:], scores.shape)


def best_f1(measure: str, scores: Array, targets: LabelTargets) -> float:
    """The micro or macro F1 at the one threshold that suits these scores best."""
    candidates = np.quantile(scores[highest(scores, targets, 3 * targets.has.nnz + 1)], _GRID)
    return float(_f1(measure, *_counts(scores, targets, candidates)).max())


def thresholds(measure: str, probabilities: Array, targets: LabelTargets) -> tuple[float, ...]:
    """The probability from which to give each label.

    It lies halfway between the best one for all labels and the label's own, which alone is noisy.
    """
    hits, sizes, rows = _counts(probabilities, targets, _GRID)
    common = _peak(_f1(measure, hits, sizes, rows))
    places = np.full(len(rows), common)
    for label in np.flatnonzero(rows >= _FEWEST_ROWS):
        own = _peak(2 * hits[:, label] / sizes[:, label])
        places[label] = round((own + common) / 2)
    return tuple(_GRID[places].tolist())


def _counts(scores: Array, targets: LabelTargets, candidates: Array) -> tuple[Array, Array, Array]:
    """What the F1 needs: the hits and the sizes, as (candidates, labels), and each label's rows.

    A size is the label's rows plus the times that it is given at that candidate threshold.
    """

    def reaching(cells: tuple[Array, ...]) -> Array:
        counts = np.zeros((len(candidates) + 1, scores.shape[1]))
        np.add.at(counts, (np.searchsorted(candidates, scores[cells], "right"), cells[1]), 1)
        return counts[::-1].cumsum(axis=0)[::-1][1:]

    rows = targets.has.sum(axis=0)
    may_be_given = targets.where_known(scores >= candidates[0], otherwise=False)
    return reaching(targets.has.nonzero()), reaching(np.nonzero(may_be_given)) + rows, rows


def _f1(measure: str, hits: Array, sizes: Array, rows: Array) -> Array:
    if measure == "macro_f1":
        return (2 * hits / sizes.clip(min=1)).sum(axis=1) / max(np.count_nonzero(rows), 1)
    return 2 * hits.sum(axis=1) / sizes.sum(axis=1).clip(min=1)


def _peak(f1: Array) -> int:
    """Where the F1 is highest once smoothed, since a narrow peak is chance. Ties go towards 0.5."""
    from scipy.ndimage import gaussian_filter1d

    return int(np.argmax(gaussian_filter1d(f1, 6, mode="nearest") - 1e-6 * np.abs(_GRID - 0.5)))
