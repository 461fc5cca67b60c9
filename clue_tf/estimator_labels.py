"""The forms of scikit-learn's `y`. Each reads its labels, and gives answers in the same form.

Users' pickled estimators name these classes and this module, so neither may be renamed.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import column_or_1d

from clue_tf.errors import ClueError
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task
from clue_tf.tasks.partial_label import PartialLabel, known_among, with_implied_negatives

Classes = NDArray[Any]


class Values:
    """One value for each text. A class's name in the model is that value as a string."""

    task: Task = SINGLE_LABEL

    def read(self, y: Any) -> list[Any]:
        """Each row's values, or None if it is unlabelled."""
        values = column_or_1d(np.asarray(y, object), warn=True)
        return [None if _is_missing(value) else [value] for value in values]

    def classes(self, rows: list[Any]) -> Classes:
        """The estimator's `classes_`, from the rows of `read` that are not None."""
        values = pd.Series([value for row in rows for value in row], dtype=object)
        typed = values.infer_objects().to_numpy()
        check_classification_targets(typed)
        return np.unique(typed)

    def labels(self, rows: list[Any], classes: Classes) -> list[Label]:
        """The labels to train on, for the rows of `read` that are not None."""
        name_of = dict(zip(classes.tolist(), names_of(classes), strict=True))
        return [name_of[value] for [value] in rows]

    def accuracy(self, rows: list[Any], labels: list[Label], classes: Classes, weights: Any) -> Any:
        """The accuracy of the model's `labels`, against the rows of `read` that are not None."""
        truth = pd.Series([value for [value] in rows], dtype=object).infer_objects()
        return accuracy_score(truth, self.answers(labels, classes), sample_weight=weights)

    def answers(self, labels: list[Label], classes: Classes) -> Any:
        """The model's `labels` in this form."""
        return classes[self.task.targets(labels, names_of(classes))]

    def probabilities(self, found: NDArray[np.float64]) -> NDArray[np.float64]:
        """scikit-learn's scorers want sums that are nearer to 1 than float32 gives."""
        return found / found.sum(axis=1, keepdims=True)


class Lists(Values):
    """A list, a tuple or a set of values for each text."""

    task = MULTI_LABEL

    def read(self, y: Any) -> list[Any]:
        return [[*row] if _is_list(row) else None if _is_missing(row) else [row] for row in y]

    def labels(self, rows: list[Any], classes: Classes) -> list[Label]:
        name_of = dict(zip(classes.tolist(), names_of(classes), strict=True))
        return [tuple(sorted({name_of[value] for value in row})) for row in rows]

    def accuracy(self, rows: list[Any], labels: list[Label], classes: Classes, weights: Any) -> Any:
        pairs = zip(rows, self.answers(labels, classes), strict=True)
        return np.average([set(true) == set(given) for true, given in pairs], weights=weights)

    def answers(self, labels: list[Label], classes: Classes) -> Any:
        value_of = dict(zip(names_of(classes), classes.tolist(), strict=True))
        return [[value_of[name] for name in label] for label in labels]

    def probabilities(self, found: NDArray[np.float64]) -> NDArray[np.float64]:
        return found


class Indicators(Lists):
    """A 0/1 column for each class. The classes are the columns' names, or else their numbers.

    As in scikit-learn, any two whole numbers will do, such as -1 and 1, and the greater means yes.
    NaN means unknown.
    """

    # The pickles of earlier releases lack these two.
    _no = 0
    _yes = 1

    def __init__(self, y: Any) -> None:
        self._classes = np.asarray(getattr(y, "columns", range(np.shape(y)[1])))
        self._sparse_type = type(y) if issparse(y) else None
        values = _distinct(_numbers(y)).astype(int).tolist()
        if len(values) == 2:
            self._no, self._yes = values

    def read(self, y: Any) -> list[Any]:
        """Each row's label, or None if all its cells are blank."""
        matrix, names = _numbers(y), np.array(names_of(self._classes), object)
        if matrix.shape[1:] != names.shape:
            raise ClueError(f"y must be a matrix with {len(names)} columns, as in fit.")

        @cache  # rows with the same blanks share one set
        def known(*blanks: int) -> frozenset[str]:
            return frozenset(np.delete(names, blanks))

        def label(has: list[int], blanks: list[int]) -> Label | None:
            if len(blanks) == len(names):
                return None
            return PartialLabel(names[has], known(*blanks)) if blanks else tuple(sorted(names[has]))

        # Only NaN differs from itself. Unlike `isnan`, this test keeps a sparse matrix sparse.
        return [*map(label, _true_columns(matrix == self._yes), _true_columns(matrix != matrix))]

    def classes(self, rows: list[Any]) -> Classes:
        return self._classes

    def labels(self, rows: list[Any], classes: Classes) -> list[Label]:
        return with_implied_negatives(rows)

    def accuracy(self, rows: list[Any], labels: list[Label], classes: Classes, weights: Any) -> Any:
        pairs = zip(rows, labels, strict=True)
        right = [set(true) == known_among(given, true) for true, given in pairs]
        return np.average(right, weights=weights)

    def answers(self, labels: list[Label], classes: Classes) -> Any:
        matrix = self.task.targets(labels, names_of(classes)).has.astype(int)
        if self._sparse_type:
            return self._sparse_type(matrix * self._yes)
        return np.where(matrix.toarray(), self._yes, self._no)


def form_of(y: Any, multi_label: bool | None) -> Values:
    """The form of `y`. A table of one column counts as that column, as scikit-learn has it."""
    is_table = len(getattr(y, "shape", ())) == 2
    sizes = set() if is_table else {len(row) if _is_list(row) else None for row in y}
    if (is_table or (len(sizes) == 1 and None not in sizes)) and _is_indicator_matrix(y):
        form: Values = Indicators(y)
    elif multi_label or not (is_table or sizes in ({None}, {1}, set())):
        form = Lists()
    else:
        return Values()
    if multi_label is False:
        raise ClueError("y has several labels for a text, but multi_label is False.")
    return form


def _is_indicator_matrix(y: Any) -> bool:
    """Apply scikit-learn's rule for such a matrix to the cells that are not blank."""
    if issparse(y):
        values = _distinct(_numbers(y))
    else:
        cells = np.asarray(y, object)
        if cells.ndim != 2:
            return False
        values = np.array(pd.unique(cells[pd.notna(cells)]).tolist())
    return np.shape(y)[1] > 1 and is_multilabel(np.column_stack([values, values]))


def _numbers(y: Any) -> Any:
    """The matrix as floats, with NaN for every kind of blank. A sparse one stays sparse."""
    if issparse(y):
        return csr_array(y, dtype=float)
    cells = np.asarray(y)
    return np.where(pd.isna(cells), np.nan, cells).astype(float)


def _distinct(matrix: Any) -> NDArray[Any]:
    values = np.unique(np.r_[0, matrix.data] if issparse(matrix) else matrix)
    return values[~np.isnan(values)]


def _true_columns(cells: Any) -> Any:
    """For each row, a list of the columns in which it is true."""
    return csr_array(cells).tolil().rows


def names_of(classes: Sequence[Any] | Classes) -> list[str]:
    return [str(value) for value in classes]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | np.ndarray)


def _is_missing(value: Any) -> bool:
    return bool(pd.isna(value) or value == "")
