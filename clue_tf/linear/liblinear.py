"""Linear SVMs by liblinear's dual coordinate descent, through scikit-learn's `LinearSVC`.

`fit_linear` minimises the same objective, but took 3 to 7 times as long on the n-grams of 800 to
10,000 texts. It also holds some twenty copies of all classes' weights, where this can hold one
class's at a time. So this fits an SVM wherever its features fit in memory.
"""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from clue_tf.preparation.examples import Examples
from clue_tf.text.sequences import Floats, Integers

_CERTAIN = 5.0  # the bias of a class that every row has


class Svms:
    """One SVM for each class against the rest. The `options` are those of `LinearSVC`."""

    def __init__(self, examples: Examples, **options: Any) -> None:
        self._examples, self._options, self._classes = examples, options, len(examples.classes)
        has = examples.rows.task.indicators(examples.targets, self._classes).tocsc()
        self._rows_of_class = np.split(has.indices, has.indptr[1:-1])

    def dense(self, features: csr_array) -> tuple[Floats, Floats]:
        """The (features, classes) kernel and the bias."""
        examples = self._examples
        if not examples.rows.task.is_exclusive:
            fits = [self.one_class(features, label) for label in range(self._classes)]
            kernels, biases = zip(*fits, strict=True)
            return np.stack(kernels, axis=1), np.array(biases, np.float32)
        # One call for all classes converts the features once, which can halve the time.
        kernel, bias = self._fit(features, examples.targets, examples.weights)
        if self._classes == 2:  # of which scikit-learn scores only the second
            return np.hstack([-kernel, kernel]), np.r_[-bias, bias]
        return kernel, bias

    def sparse(self, features: csr_array, most_a_class: int) -> tuple[csr_array, Floats]:
        """The kernel, with only the largest weights of each class, and the bias."""
        columns = []
        for label in range(self._classes):
            weights, bias = self.one_class(features, label)
            largest_first = np.argpartition(-np.abs(weights), min(most_a_class, len(weights) - 1))
            kept = largest_first[:most_a_class].astype(np.int32)
            columns.append((kept, weights[kept], bias))
        return joined(columns, features.shape[1])

    def one_class(self, features: Any, label: int) -> tuple[Floats, float]:
        """The weights and the bias of one class, fitted to the rows that decide it."""
        known, weights = self._examples.known, self._examples.weights
        has = np.bincount(self._rows_of_class[label], minlength=len(self._examples)) > 0
        if known is not None and len(rows := known.rows_of(label)) < len(has):
            features, has = features[rows], has[rows]
            weights = None if weights is None else weights[rows]
        if has.all() or not has.any():  # which scikit-learn refuses
            return np.zeros(features.shape[1], np.float32), _CERTAIN if has.any() else -_CERTAIN
        kernel, bias = self._fit(features, has, weights)
        return kernel[:, 0], float(bias[0])

    def _fit(self, features: Any, labels: Any, weights: Floats | None) -> tuple[Floats, Floats]:
        from sklearn import config_context, exceptions, svm  # which takes over a second

        with (
            warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning),
            config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            fitted = svm.LinearSVC(**self._options).fit(features, labels, weights)
        return fitted.coef_.T.astype(np.float32), fitted.intercept_.astype(np.float32)


def joined(
    columns: Iterable[tuple[Integers, Floats, float]], features: int
) -> tuple[csr_array, Floats]:
    """A sparse kernel and a bias, from each class's features, their weights, and its bias."""
    rows, weights, biases = zip(*columns, strict=True)
    ends = np.cumsum([0, *map(len, rows)])
    kernel = csc_array((np.concatenate(weights), np.concatenate(rows), ends), (features, len(rows)))
    return kernel.tocsr(), np.array(biases, np.float32)
