"""The loss that the linear models share, its minimiser, and turning scores into probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.sparse import csr_array
from scipy.special import log_softmax

from clue_tf.runtime.functions import Floats
from clue_tf.text.sequences import Integers

Objective = Callable[[Floats], tuple[float, Floats]]  # a value and its gradient


def hinge(
    scores: Floats, labels: Integers, row_weights: Floats | None = None
) -> tuple[float, Floats]:
    """The squared hinge loss of each class against the rest, and its gradient."""
    rows = np.arange(len(labels))
    errors = np.maximum(scores + 1, 0)
    errors[rows, labels] = np.minimum(scores[rows, labels] - 1, 0)
    weighted = errors if row_weights is None else errors * row_weights[:, None]
    return inner(errors, weighted) / 2, weighted


def inner(first: Floats, second: Floats) -> float:
    return float(np.einsum("ij,ij->", first, second, dtype=np.float64))


def squared_columns(matrix: csr_array) -> Floats:
    return np.bincount(matrix.indices, matrix.data**2, matrix.shape[1]).astype(np.float32)


def minimised(objective: Objective, start: Floats, iterations: int) -> Floats:
    def of_vector(vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(vector.astype(np.float32).reshape(start.shape))
        return value, gradient.ravel()

    options = {"maxiter": iterations, "maxcor": 5, "ftol": 2e-5}
    found = minimize(of_vector, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.astype(np.float32).reshape(start.shape)


def calibration(scores: Floats, labels: Integers) -> tuple[float, float]:
    """The factor of the scores whose softmax fits the labels best, and its cross-entropy.

    As in Platt's method, a row's worth of doubt keeps a faultless holdout from meaning certainty.
    """
    rows, doubt = np.arange(len(labels)), 1 / (len(labels) + 1)

    def cross_entropy(log_factor: float) -> float:
        logs = log_softmax(np.exp(log_factor) * scores, axis=1)
        return -(1 - doubt) * logs[rows, labels].mean() - doubt * logs.mean()

    best = minimize_scalar(cross_entropy, bounds=(-3, 4), options={"xatol": 1e-3})
    return float(np.exp(best.x)), float(best.fun)
