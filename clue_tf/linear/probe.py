"""A linear classifier over a frozen encoder's vectors."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from clue_tf.linear.fitting import fit_linear, logistic, ridge
from clue_tf.preparation.examples import Examples
from clue_tf.text.sequences import Floats

_PENALTY = 1 / 20  # which is a C of 20 in scikit-learn
_TOLERANCE = 1e-3


def fit_probe(
    means: Floats, examples: Examples, penalty_factor: float = 1
) -> tuple[Floats, Floats]:
    """The kernel and the bias of a logistic regression over the unit vectors `means`."""
    task, classes = examples.rows.task, len(examples.classes)
    penalties = np.full((means.shape[1] + 1, 1), penalty_factor * _PENALTY, np.float32)
    penalties[-1] = 0  # the bias
    if task.is_exclusive and classes == 2:
        penalties *= 2  # each of the two columns holds only half of the usual single one
    start = np.zeros((len(penalties), classes))
    start[-1] = task.starting_bias(examples.targets, classes)
    shares = (examples.indicators.sum(axis=0) + 0.5) / (len(examples) + 1)

    # With several threads the sums, and so the model, would differ from run to run.
    with threadpool_limits(1):
        # Along the principal axes the features are uncorrelated, so the fit needs few steps.
        centre = means.mean(axis=0)
        centred = means - centre
        spreads, axes = np.linalg.eigh(centred.T @ centred)
        curvatures = np.outer(np.r_[spreads.clip(min=0), len(means)], shares * (1 - shares))
        units, loss = (curvatures + penalties) ** -0.5, partial(logistic, examples=examples)
        weights = fit_linear(centred @ axes, loss, ridge(penalties), start, units, 100, _TOLERANCE)
        kernel = axes @ weights[:-1]
        return kernel, weights[-1] - centre @ kernel
