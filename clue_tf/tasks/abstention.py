"""What a model answers at a threshold. `evaluate`, the report and its plot all compute it here."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any, TypedDict

import numpy as np

from clue_tf.metrics import class_scores
from clue_tf.metrics.intervals import Interval, ratio_interval, share_interval
from clue_tf.tasks.partial_label import known_among

Array = np.ndarray

# A class's `ClassScores`, in which an unanswered row is a miss. It also has how often the class is
# "given", and how many of its rows are "answered", rightly or not. The precision is None if it is
# never given, and the recall is None if no row has it.
ClassAtThreshold = dict[str, Any]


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
        *,
        are_fallbacks: bool = False,
    ) -> None:
        """For each row: its true classes, the labels that it may be given, and if it is in scope.

        The candidates map labels to probabilities. They may lack those under the probability
        `least`, so no threshold can be lower. If they `are_fallbacks`, a row is given only the
        first that reaches the threshold.
        """
        self._truth, self.least = truth, least
        # A true path ends in its own class. The nodes above that are listed only if they are given.
        self._parents = {*chain(*truth)} - {path[-1] for path in truth} if are_fallbacks else set()
        self._surest = np.full(len(truth), -1.0)
        judged: list[tuple[int, str]] = []  # the candidates that are known to be right or wrong
        for row in np.flatnonzero(in_scope).tolist():
            self._surest[row] = max(candidates[row].values(), default=-1)
            judged += [(row, name) for name in sorted(known_among(candidates[row], truth[row]))]
        self._rows = np.array([row for row, _ in judged], int)
        self._names = np.array([name for _, name in judged], object)
        self._probabilities = np.array([candidates[row][name] for row, name in judged], float)
        self._is_right = np.array([name in truth[row] for row, name in judged], bool)
        self._replaced_at = np.full(len(judged), -1.0)  # the probability of the candidate before
        if are_fallbacks:
            self._replaced_at[:] = [_before(candidates[row], name) for row, name in judged]

    def thresholds(self) -> Array:
        """Each threshold at which more labels are given, from the highest down."""
        return np.unique(self._probabilities[self._probabilities >= self.least])[::-1]

    def curve(self, thresholds: Array) -> tuple[Array, Array]:
        """The coverage and the precision at each threshold. The latter is NaN if none is given."""

        def reaching(probabilities: Array) -> Array:
            return len(probabilities) - np.searchsorted(np.sort(probabilities), thresholds)

        given, right = (
            reaching(self._probabilities[counted]) - reaching(self._replaced_at[counted])
            for counted in (slice(None), self._is_right)
        )
        precision = np.where(given > 0, right / np.maximum(given, 1), np.nan)
        return reaching(self._surest) / len(self._truth), precision

    def at(self, threshold: float) -> AtThreshold:
        """All the scores at one threshold."""
        [coverage], [precision] = self.curve(np.array([threshold]))
        is_answered, is_given = self._surest >= threshold, self._probabilities >= threshold
        is_given &= self._replaced_at < threshold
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
        classes: dict[str, ClassAtThreshold] = {}
        for name in sorted(rows.keys() - self._parents | given.keys()):
            scores = class_scores(hits[name], rows[name], given[name])
            classes[name] = dict(
                scores,
                answered=answered[name],
                given=given[name],
                precision=scores["precision"] if given[name] else None,
                recall=scores["recall"] if rows[name] else None,
            )
        return classes


def _before(candidates: Mapping[str, float], name: str) -> float:
    place = [*candidates].index(name)
    return [*candidates.values()][place - 1] if place else -1


def never_given(scores: AtThreshold) -> list[str]:
    """The classes that some row has, and that the model gives to none."""
    return [name for name, each in scores["classes_at_threshold"].items() if not each["given"]]
