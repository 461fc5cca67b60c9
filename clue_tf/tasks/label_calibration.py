"""From the holdout: how scores become each label's own probability."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.tasks.label_targets import LabelTargets
from clue_tf.tasks.task import Array

_MOST_CELLS = 20_000  # of the highest false labels, and as many of the others, that a fit reads
_SHIFT_PRIOR = 10  # the inverse variance of one label's shift about the common one


class Link(NamedTuple):
    confidence: Confidence  # with one shift for all labels
    slope: float  # of the log-odds against the score, where the answer is in doubt
    loss: float  # the cross-entropy of a row


def fit_link(scores: Array, targets: LabelTargets) -> Link:
    from scipy.optimize import minimize
    from scipy.special import expit

    values, truth, weights = _cells(scores, targets)
    middle, spread = float(np.median(values)), float(values.std()) or 1.0
    values = (values - middle) / spread

    def parts(parameters: Array) -> tuple[Array, Array, Array]:
        slope, shift, centre, bend = parameters
        bent, steepness = np.arcsinh(x := bend * (values - centre)) / bend, 1 / np.sqrt(1 + x * x)
        return slope * bent + shift, bent, steepness

    def loss(parameters: Array) -> tuple[float, Array]:
        (slope, _, centre, bend), (odds, bent, steepness) = parameters, parts(parameters)
        errors = weights * (expit(odds) - truth)
        of_bend = slope * errors @ (steepness * (values - centre) - bent) / bend
        gradient = [errors @ bent, errors.sum(), -slope * errors @ steepness, of_bend]
        # Few rows leave the link nearly straight.
        value = weights @ (np.logaddexp(0, odds) - truth * odds) + (centre**2 + bend**2) / 2
        return value, np.add(gradient, [0, 0, centre, bend])

    bounds = [(0.01, 100), (-50, 50), (-5, 5), (0.05, 20)]
    best = minimize(loss, [2.0, -3.0, 0.0, 0.5], jac=True, bounds=bounds)
    (slope, shift, centre, bend), (odds, _, steepness) = best.x.tolist(), parts(best.x)
    link = tuple(float(f"{x:.4g}") for x in (middle + spread * centre, spread / bend))
    in_doubt = np.average(steepness, weights=weights * expit(odds) * expit(-odds))
    confidence = Confidence(round(slope / bend, 3), link=link, shifts=(shift,))
    return Link(confidence, float(slope * in_doubt / spread), float(best.fun) / len(scores))


def calibrated(scores: Array, targets: LabelTargets) -> Confidence:
    """One link, and a shift for each label, which leaves the common one as its rows warrant."""
    from scipy.special import expit

    common = fit_link(scores, targets).confidence
    odds, rows = common.scaled(scores), targets.has.sum(axis=0)
    own = np.zeros(scores.shape[1], np.float32)
    for _ in range(6):  # of Newton's steps
        probabilities = targets.where_known(expit(odds + own), otherwise=0)
        slope = rows - probabilities.sum(axis=0) - _SHIFT_PRIOR * own
        curvature = (probabilities * (1 - probabilities)).sum(axis=0) + _SHIFT_PRIOR
        own += (slope / curvature).clip(-1, 1)
    return replace(common, shifts=tuple(round(common.shifts[0] + x, 1) for x in own.tolist()))


def _cells(scores: Array, targets: LabelTargets) -> tuple[Array, Array, Array]:
    """Scores, truths and weights. Most cells are plainly false, and a sample stands for those."""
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
