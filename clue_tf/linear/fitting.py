"""The losses that the linear models share, and their minimiser."""

from collections import deque
from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import saxpy

from clue_tf.preparation.examples import Examples
from clue_tf.tasks import Task
from clue_tf.text.sequences import Floats

Objective = Callable[[Floats], tuple[float, Floats]]  # a value and its gradient
Loss = Callable[[Floats, Examples], tuple[float, Floats]]  # the same, of scores

_STEPS_REMEMBERED, _MOST_HALVINGS = 5, 30
_TERMS_A_SUM = 4096
_RULED_OUT = -50  # a score whose probability is as good as zero


def hinge(scores: Floats, examples: Examples) -> tuple[float, Floats]:
    """The squared hinge loss of each class against the rest, and its gradient."""
    errors = examples.rows.task.hinge_errors(scores, examples.targets)
    weighted = errors if examples.weights is None else errors * examples.weights[:, None]
    return inner(errors, weighted) / 2, weighted


def logistic(scores: Floats, examples: Examples) -> tuple[float, Floats]:
    """The cross-entropy with the labels or the soft targets. It overwrites `scores`."""
    targets = examples.indicators.toarray()
    if examples.known is None:
        return cross_entropy(scores, targets, examples.weights, examples.rows.task)
    # An unknown cell has the target 0, so at a very low score it adds nothing to the loss.
    scores[~examples.known.mask] = _RULED_OUT
    loss, gradient = cross_entropy(scores, targets, examples.weights, examples.rows.task)
    return loss, gradient * examples.known.mask


def cross_entropy(
    scores: Floats, targets: Floats, weights: Floats | None, task: Task
) -> tuple[float, Floats]:
    agreement = np.einsum("ij,ij->i", scores, targets)
    losses = task.normalise(scores) - agreement
    scores -= targets
    if weights is not None:
        losses *= weights
        scores *= weights[:, None]
    return float(losses.sum(dtype=float)), scores


def inner(first: Floats, second: Floats) -> float:
    """In parts, since a long sum in float32 is too rough for the line search."""
    first, second = first.ravel(), second.ravel()
    parts = (slice(start, start + _TERMS_A_SUM) for start in range(0, len(first), _TERMS_A_SUM))
    return sum(float(first[part] @ second[part]) for part in parts)


def units_for(curvatures: Floats) -> Floats:
    """In these L-BFGS needs fewer steps. N-grams go together, so a square root is too much."""
    return (curvatures**-0.25).astype(np.float32)[:, None]


def minimised(
    objective: Objective, start: Floats, iterations: int, tolerance: float = 1e-4
) -> Floats:
    """L-BFGS for a convex objective. SciPy's works in float64, and takes most of a fit's time.

    It stops once five iterations lower the value by less than that share of it.
    """
    point = start.astype(np.float32, copy=False)
    value, gradient = objective(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_STEPS_REMEMBERED)
    values = deque([value], maxlen=6)
    for _ in range(iterations):
        step = _newton_step(gradient.ravel(), history).reshape(point.shape)
        for _ in range(_MOST_HALVINGS):
            new_value, new_gradient = objective(new_point := point + step)
            if new_value <= value + 1e-4 * float(np.vdot(step, gradient)):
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


def _newton_step(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """Nocedal's two loops, over the latest steps and what each changed in the gradient."""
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
