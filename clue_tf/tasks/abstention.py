"""What a model answers at a threshold. `evaluate`, the report and its plot all compute it here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any, TypedDict

import numpy as np

from clue_tf.metrics.intervals import Interval, ratio_interval, share_interval
from clue_tf.tasks.partial_label import known_among
from clue_tf.tasks.task import Array


class ClassAtThreshold(TypedDict):
    rows: int  # that have the class
    answered: int  # of those rows, rightly or not
    given: int  # how often the model gives the class
    precision: float | None  # None if it is never given
    precision_interval: Interval
    recall: float | None  # an unanswered row is a miss. None if no row has the class
    recall_interval: Interval


class AtThreshold(TypedDict):
    threshold: float
    answered: int
    coverage: float  # the share of the rows that are answered
    coverage_interval: Interval
    precision: float | None  # the share of the labels given that are right
    precision_interval: Interval
    classes_at_threshold: dict[str, ClassAtThreshold]


class Abstention:
    """A row in scope is given each of its candidate labels that reaches the threshold.

    It counts as answered if it is given any. A label that the row leaves unknown is neither right
    nor wrong.
    """

    def __init__(
        self,
        truth: Sequence[Sequence[str]],
        candidates: Sequence[Mapping[str, float]],
        in_scope: Sequence[bool],
        least: float = 0,
    ) -> None:
        """Each row's true classes, and the probabilities of the labels that it may be given.

        The candidates may lack labels under the probability `least`, so no threshold can be lower.
        """
        self._truth, self.least = truth, least
        self._surest = np.full(len(truth), -1.0)
        rows, names, probabilities = list[int](), list[str](), list[float]()
        for row in np.flatnonzero(in_scope).tolist():
            self._surest[row] = max(candidates[row].values(), default=-1)
            for name in sorted(known_among(candidates[row], truth[row])):
                rows.append(row)
                names.append(name)
                probabilities.append(candidates[row][name])
        # These have an item for each candidate that can be judged.
        self._rows, self._names = np.array(rows, int), np.array(names, object)
        self._probabilities = np.array(probabilities, float)
        pairs = zip(rows, names, strict=True)
        self._is_right = np.array([name in truth[row] for row, name in pairs], bool)

    def thresholds(self) -> Array:
        """Each threshold at which more labels are given, from the highest down."""
        return np.unique(self._probabilities[self._probabilities >= self.least])[::-1]

    def curve(self, thresholds: Array) -> tuple[Array, Array]:
        """The coverage and the precision at each threshold. The latter is NaN if none is given."""

        def reaching(probabilities: Array) -> Array:
            return len(probabilities) - np.searchsorted(np.sort(probabilities), thresholds)

        given = reaching(self._probabilities)
        right = reaching(self._probabilities[self._is_right])
        precision = np.where(given > 0, right / np.maximum(given, 1), np.nan)
        return reaching(self._surest) / len(self._truth), precision

    def at(self, threshold: float) -> AtThreshold:
        [coverage], [precision] = self.curve(np.array([threshold]))
        is_answered, is_given = self._surest >= threshold, self._probabilities >= threshold
        is_hit, count = is_given & self._is_right, len(self._truth)
        hits_of_rows = np.bincount(self._rows[is_hit], minlength=count)
        given_of_rows = np.bincount(self._rows[is_given], minlength=count)
        return AtThreshold(
            threshold=threshold,
            answered=int(is_answered.sum()),
            coverage=float(coverage),
            coverage_interval=share_interval(is_answered.sum(), count),
            precision=None if np.isnan(precision) else float(precision),
            precision_interval=ratio_interval(hits_of_rows, given_of_rows),
            classes_at_threshold=self._classes(is_answered, is_given, is_hit),
        )

    def _classes(self, is_answered: Any, is_given: Any, is_hit: Any) -> dict[str, ClassAtThreshold]:
        rows = Counter(chain.from_iterable(self._truth))
        answered = Counter(chain.from_iterable(compress(self._truth, is_answered)))
        given, hits = Counter(self._names[is_given]), Counter(self._names[is_hit])
        return {
            name: ClassAtThreshold(
                rows=rows[name],
                answered=answered[name],
                given=given[name],
                precision=hits[name] / given[name] if given[name] else None,
                precision_interval=share_interval(hits[name], given[name]),
                recall=hits[name] / rows[name] if rows[name] else None,
                recall_interval=share_interval(hits[name], rows[name]),
            )
            for name in sorted(rows.keys() | given.keys())
        }


def never_given(scores: AtThreshold) -> list[str]:
    """The classes that some row has, and that the model gives to none."""
    return [name for name, each in scores["classes_at_threshold"].items() if not each["given"]]
