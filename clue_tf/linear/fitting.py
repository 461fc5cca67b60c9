"""The loss that the linear models share, and its minimiser."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from clue_tf.preparation.corpus import Examples
from clue_tf.text.sequences import Floats

Objective = Callable[[Floats], tuple[float, Floats]]  # a value and its gradient


def hinge(scores: Floats, examples: Examples) -> tuple[float, Floats]:
    """The squared hinge loss of each class against the rest, and its gradient."""
    errors = examples.rows.task.hinge_errors(scores, examples.targets)
    weighted = errors if examples.weights is None else errors * examples.weights[:, None]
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
