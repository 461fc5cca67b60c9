"""The forms of scikit-learn's `y`. Each reads its labels, and gives answers in the same form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import column_or_1d

from clue_tf.errors import ClueError
from clue_tf.tasks import MULTI_LABEL, SINGLE_LABEL, Label, Task

Classes = NDArray[Any]


class Values:
    """One value for each text. A class's name in the model is that value as a string."""

    task: Task = SINGLE_LABEL

    def read(self, y: Any) -> list[Any]:
        """Each row's values, or None if it is unlabelled."""
        values = column_or_1d(np.asarray(y, object), warn=True)
        return [None if _is_missing(value) else [value] for value in values]

    def classes(self, rows: list[Any]) -> Classes:
        values = pd.Series([value for row in rows for value in row], dtype=object)
        check_classification_targets(typed := values.infer_objects().to_numpy())
        return np.unique(typed)

    def label(self, names: list[str]) -> Label:
        return names[0]

    def answers(self, labels: list[Label], classes: Classes) -> Any:
        return classes[self.task.targets(labels, names_of(classes))]

    def probabilities(self, found: NDArray[np.float64]) -> NDArray[np.float64]:
        """scikit-learn's scorers want sums that are nearer to 1 than float32 gives."""
        return found / found.sum(axis=1, keepdims=True)


class Lists(Values):
    """A list, a tuple or a set of values for each text."""

    task = MULTI_LABEL

    def read(self, y: Any) -> list[Any]:
        return [[*row] if _is_list(row) else None if _is_missing(row) else [row] for row in y]

    def label(self, names: list[str]) -> Label:
        return tuple(sorted({*names}))

    def answers(self, labels: list[Label], classes: Classes) -> Any:
        value_of = dict(zip(names_of(classes), classes.tolist(), strict=True))
        return [[value_of[name] for name in label] for label in labels]

    def probabilities(self, found: NDArray[np.float64]) -> NDArray[np.float64]:
        return found


class Indicators(Lists):
    """A 0/1 column for each class. The classes are the columns' names, or else their numbers."""

    def __init__(self, y: Any) -> None:
        self._classes = np.asarray(getattr(y, "columns", range(np.shape(y)[1])))
        self._sparse_type = type(y) if issparse(y) else None

    def read(self, y: Any) -> list[Any]:
        matrix = csr_array(y if issparse(y) else np.asarray(y, bool)) != 0
        return [
            self._classes[row].tolist() for row in np.split(matrix.indices, matrix.indptr[1:-1])
        ]

    def classes(self, rows: list[Any]) -> Classes:
        return self._classes

    def answers(self, labels: list[Label], classes: Classes) -> Any:
        matrix = self.task.targets(labels, names_of(classes)).has.astype(int)
        return self._sparse_type(matrix) if self._sparse_type else matrix.toarray()


def form_of(y: Any, multi_label: bool | None) -> Values:
    """A table of one column is that column, as elsewhere in scikit-learn."""
    is_table = len(getattr(y, "shape", ())) == 2
    sizes = set() if is_table else {len(row) if _is_list(row) else None for row in y}
    if (is_table or (len(sizes) == 1 and None not in sizes)) and is_multilabel(y):
        form: Values = Indicators(y)
    elif multi_label or not (is_table or sizes in ({None}, {1}, set())):
        form = Lists()
    else:
        return Values()
    if multi_label is False:
        raise ClueError("y has several labels for a text, but multi_label is False.")
    return form


def names_of(classes: Sequence[Any] | Classes) -> list[str]:
    return [str(value) for value in classes]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset | np.ndarray)


def _is_missing(value: Any) -> bool:
    return bool(pd.isna(value) or value == "")
