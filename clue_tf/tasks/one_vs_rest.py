"""A linear classifier for each class by itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from clue_tf.tasks.label_targets import LabelTargets
from clue_tf.tasks.task import Array

_PENALTY = 1 / 20
_SCORES_AT_ONCE = 1 << 19


def one_vs_rest(
    estimator: Any, features: Any, targets: LabelTargets, weights: Array | None
) -> Iterator[tuple[Array, float]]:
    """Each class's weights and bias. scikit-learn's own wrapper takes no weights for the rows."""
    for column in range(targets.has.shape[1]):
        yield one_class(estimator, features, targets, column, weights)


def one_class(
    estimator: Any, features: Any, targets: LabelTargets, column: int, weights: Array | None
) -> tuple[Array, float]:
    """The weights and the bias of one class, fitted to the rows that decide it."""
    has = targets.has[:, [column]].toarray().ravel() > 0
    if targets.known is not None:
        rows = targets.known.rows_of(column)
        if len(rows) < len(has):
            features, has = features[rows], has[rows]
            weights = None if weights is None else weights[rows]
    if has.all() or not has.any():  # which scikit-learn refuses
        return np.zeros(features.shape[1], np.float32), 5.0 if has.any() else -5.0
    estimator.fit(features, has, sample_weight=weights)
    return estimator.coef_[0].astype(np.float32), float(estimator.intercept_[0])


def logistic_regressions(
    features: Array, targets: LabelTargets, weights: Array | None
) -> tuple[Array, Array]:
    """The kernel and the bias. Fitted together, hundreds of classes take a tenth of the time."""
    from scipy.optimize import minimize

    rows, classes = targets.has.shape
    weights = np.ones(rows, np.float32) if weights is None else weights
    centre = features.mean(axis=0)
    spreads, axes = np.linalg.eigh((features - centre).T @ (features - centre))
    rotated = np.pad((features - centre) @ axes, [(0, 0), (0, 1)], constant_values=1)
    shares = targets.shares(weights)
    penalties = np.r_[np.full(len(spreads), _PENALTY), 0].astype(np.float32)[:, None]
    # In these units the loss curves about equally in all directions, so few steps are needed.
    variances = shares * (1 - shares)
    if targets.known is not None:
        variances *= (targets.known.totals(weights) + 1) / (rows + 1)
    curvatures = np.outer(np.r_[spreads.clip(min=0), rows], variances) + penalties
    units, step = (curvatures**-0.5).astype(np.float32), 1 + _SCORES_AT_ONCE // classes

    def objective(parameters: Array) -> tuple[float, Array]:
        kernel = parameters.reshape(units.shape).astype(np.float32) * units
        gradient = penalties * kernel
        loss = np.sum(gradient * kernel, dtype=float) / 2
        for part in (slice(start, start + step) for start in range(0, rows, step)):
            scores, truth = (rotated[part] @ kernel).clip(-50, 50), targets.has[part].toarray()
            odds, own = np.exp(scores), weights[part, None]
            if targets.known is not None:
                own = own * targets.known.mask[part]
            loss += np.sum(own * (np.log1p(odds) - truth * scores), dtype=float)
            gradient += rotated[part].T @ (own * (odds / (1 + odds) - truth))
        return loss, (gradient * units).ravel()

    start = np.zeros(units.shape)
    start[-1] = np.log(shares / (1 - shares)) / units[-1]
    options = {"maxiter": 60, "maxcor": 5, "ftol": 1e-4}
    found = minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options).x
    fitted = found.reshape(units.shape).astype(np.float32) * units
    kernel = axes @ fitted[:-1]
    return kernel, fitted[-1] - centre @ kernel
