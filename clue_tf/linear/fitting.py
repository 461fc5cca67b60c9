"""`fit_linear`, which fits a linear model by L-BFGS, and its losses and its penalty."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg.blas import saxpy
from scipy.sparse import csr_array

from clue_tf.preparation.examples import Examples
from clue_tf.tasks import Task
from clue_tf.text.sequences import Floats, Integers

Objective = Callable[[Floats], tuple[float, Floats]]  # returns a value and its gradient
Loss = Callable[[Floats, Examples], tuple[float, Floats]]  # the same, for the examples' scores
_History = deque[tuple[Floats, Floats, float]]  # a step, its change of gradient, and their product

_STEPS_REMEMBERED = 5
_MOST_HALVINGS = 30
_TERMS_A_SUM = 4096
_SCORES_AT_ONCE = 1 << 19  # so that the loss needs no second array of all rows and classes
_RULED_OUT = -50  # a score whose probability is as good as zero


class Operator(Protocol):
    """A (rows, features) matrix that is known only by its products."""

    def __matmul__(self, weights: Floats) -> Floats: ...

    def transposed_times(self, errors: Floats) -> Floats: ...


def fit_linear(
    features: Floats | csr_array | Operator,
    loss: Objective,
    penalty: Objective,
    start: np.ndarray,
    units: np.ndarray,
    iterations: int = 100,
    tolerance: float = 1e-4,
    free: tuple[Integers, ...] | None = None,
) -> Floats:
    """Minimise the loss of a linear model's scores plus the penalty on its weights.

    Args:
        features: A (rows, features) matrix.
        loss: A function of the (rows, classes) scores, which may overwrite them.
        penalty: A function of the weights that are `free`.
        start: The (features + 1, classes) weights to start from. The last row is the bias.
        units: The preconditioner, which is the size of a unit step in each free weight. The fit is
            quickest where the objective curves equally in all these units.
        iterations: The most steps to take.
        tolerance: The fit stops once five steps lower the objective by less than this share.
        free: The rows and the columns of the weights that may change. By default, all may.

    Returns:
        The fitted weights, in the shape of `start`.
    """
    if isinstance(features, np.ndarray | csr_array):
        transposed_times: Callable[[Floats], Floats] = features.T.dot
    else:
        transposed_times = features.transposed_times
    start = start.astype(np.float32, copy=free is not None)
    free_start = start if free is None else start[free]
    # NumPy is slow to broadcast over a few classes, so it does that only once.
    units = np.full(free_start.shape, units, np.float32)

    def all_weights(free_weights: Floats) -> Floats:
        if free is None:
            return free_weights
        start[free] = free_weights
        return start

    def objective(parameters: Floats) -> tuple[float, Floats]:
        free_weights = parameters * units
        weights = all_weights(free_weights)
        of_loss, errors = loss(features @ weights[:-1] + weights[-1])
        of_penalty, gradient = penalty(free_weights)
        if free is None:  # which spares a copy of the largest array
            gradient[:-1] += transposed_times(errors)
            gradient[-1] += errors.sum(axis=0)
        else:
            gradient += np.vstack([transposed_times(errors), errors.sum(axis=0)])[free]
        gradient *= units
        return of_loss + of_penalty, gradient

    return all_weights(minimised(objective, free_start / units, iterations, tolerance) * units)


def ridge(strengths: Floats | float) -> Objective:
    """The L2 penalty: half of each weight's square, times its strength."""

    def penalty(weights: Floats) -> tuple[float, Floats]:
        gradient = strengths * weights
        return inner(weights, gradient) / 2, gradient

    return penalty


def hinge(scores: Floats, examples: Examples) -> tuple[float, Floats]:
    """The squared hinge loss of each class against the rest, and its gradient."""
    positives = examples.rows.task.indicators(examples.targets, scores.shape[1]).nonzero()
    errors = scores + 1
    np.maximum(errors, 0, out=errors)
    errors[positives] = np.minimum(scores[positives] - 1, 0)
    if examples.known is not None:
        errors *= examples.known.mask
    weighted = errors if examples.weights is None else errors * examples.weights[:, None]
    return inner(errors, weighted) / 2, weighted


def logistic(scores: Floats, examples: Examples) -> tuple[float, Floats]:
    """The cross-entropy with the labels or the soft targets. The gradient overwrites `scores`."""
    known, loss, step = examples.known, 0.0, 1 + _SCORES_AT_ONCE // scores.shape[1]
    if known is not None:
        # An unknown cell has the target 0, so at a very low score it adds nothing to the loss.
        scores[~known.mask] = _RULED_OUT
    for rows in (slice(start, start + step) for start in range(0, len(scores), step)):
        targets = examples.indicators[rows].toarray()
        weights = None if examples.weights is None else examples.weights[rows]
        loss += cross_entropy(scores[rows], targets, weights, examples.rows.task)[0]
    if known is not None:
        scores *= known.mask
    return loss, scores


def cross_entropy(
    scores: Floats, targets: Floats, weights: Floats | None, task: Task
) -> tuple[float, Floats]:
    """The sum over the weighted rows, and its gradient, which overwrites `scores`."""
    agreement = np.einsum("ij,ij->i", scores, targets)
    losses = task.normalise(scores) - agreement
    scores -= targets
    if weights is not None:
        losses *= weights
        scores *= weights[:, None]
    return float(losses.sum(dtype=float)), scores


def inner(first: Floats, second: Floats) -> float:
    """The dot product, in parts, since a long sum in float32 is too rough for the line search."""
    first, second = first.ravel(), second.ravel()
    parts = (slice(start, start + _TERMS_A_SUM) for start in range(0, len(first), _TERMS_A_SUM))
    return sum(float(first[part] @ second[part]) for part in parts)


def units_for(curvatures: Floats) -> Floats:
    """The `units` of n-grams' weights, given the objective's second derivative in each row.

    The usual inverse square root suits independent features. N-grams are strongly correlated, and
    the fourth root takes fewer steps.
    """
    return (curvatures**-0.25).astype(np.float32)[:, None]


def minimised(
    objective: Objective, start: Floats, iterations: int, tolerance: float = 1e-4
) -> Floats:
    """L-BFGS for a convex objective. SciPy's works in float64, and takes most of a fit's time."""
    point = start.astype(np.float32, copy=False)
    value, gradient = objective(point)
    history: _History = deque(maxlen=_STEPS_REMEMBERED)
    values = deque([value], maxlen=6)
    for _ in range(iterations):
        step = _newton_step(gradient.ravel(), history).reshape(point.shape)
        for _ in range(_MOST_HALVINGS):
            new_point = point + step
            new_value, new_gradient = objective(new_point)
            if new_value <= value + 1e-4 * float(np.vdot(step, gradient)):  # Armijo's condition
                break
            step /= 2
        else:
            break
        change = (new_gradient - gradient).ravel()
        if (curvature := float(step.ravel() @ change)) > 0:
            history.append((step.ravel(), change, curvature))
        point, value, gradient = new_point, new_value, new_gradient
        values.append(value)
        if len(values) == values.maxlen and values[0] - value <= tolerance * max(abs(value), 1):
            break
    return point


def _newton_step(gradient: Floats, history: _History) -> Floats:
    """Nocedal's two-loop recursion, which estimates Newton's step from the latest steps."""
    step, shares = -gradient.astype(np.float32), []
    if not history:
        return step / (float(np.linalg.norm(step)) or 1)
    for earlier, change, curvature in reversed(history):
        shares.append(float(earlier @ step) / curvature)
        saxpy(change, step, a=-shares[-1])
    _, change, curvature = history[-1]
    step *= curvature / float(change @ change)
    for (earlier, change, curvature), share in zip(history, reversed(shares), strict=True):
        saxpy(earlier, step, a=share - float(change @ step) / curvature)
    return step
