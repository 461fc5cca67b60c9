"""What a model has learned, on its holdout, about how far to trust its scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from clue_tf.errors import ClueError

# Model files hold a threshold for each of these.
PRECISIONS = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.999)


@dataclass(frozen=True)
class Confidence:
    factor: float = 1.0  # of the scores, before they become probabilities
    # The lowest probability to answer at, for as many of PRECISIONS as the holdout reached.
    thresholds: tuple[float, ...] = ()
    # The rest is for texts with several labels. An SVM's scores are no multiple of the log-odds, so
    # they first go through asinh((score - centre) / width), where `link` is (centre, width).
    link: tuple[float, ...] = ()
    shifts: tuple[float, ...] = ()  # added to each label's score after the factor
    label_thresholds: tuple[float, ...] = ()  # the probability from which each label is given
    scope: tuple[float, ...] = ()  # the limits of `scope.Evidence.within`

    def scaled(self, scores: Any, arcsinh: Callable[[Any], Any] = np.arcsinh) -> Any:
        if self.link:
            scores = arcsinh((scores - self.link[0]) / self.link[1])
        scores = scores * self.factor
        return scores + np.array(self.shifts, np.float32) if self.shifts else scores

    def at(self, threshold: float | None) -> Self:
        """With one threshold for every label, if there is one."""
        return self if threshold is None else replace(self, label_thresholds=(threshold,))

    def chosen_threshold(self, threshold: float | None, precision: float | None) -> float | None:
        """The one that a user asks for, by itself or by a precision."""
        if threshold is not None and precision is not None:
            raise ClueError("A precision sets the threshold. Give only one of the two.")
        return threshold if precision is None else self.threshold_for(precision)

    def threshold_for(self, precision: float) -> float:
        if not 0 < precision <= 1:
            raise ClueError(f"A precision is a fraction such as 0.95, not {precision}.")
        reached = PRECISIONS[: len(self.thresholds)]
        if not reached or precision > reached[-1]:
            most = f"The most that it shows is {reached[-1]}. " if reached else ""
            raise ClueError(
                f"This model's holdout does not show a precision of {precision} at any threshold. "
                f"{most}You can still set a threshold yourself."
            )
        return float(np.interp(precision, reached, self.thresholds))


def thresholds(probabilities: np.ndarray, correct: np.ndarray) -> tuple[float, ...]:
    """For each precision in reach, the threshold that answers the most rows.

    The most lenient threshold that passes on a sample is likely to have been lucky. So the rows
    answered must pass by half a standard error, and with one more wrong row among them.
    """
    surest_first = np.argsort(-probabilities, kind="stable")
    probabilities, answered = probabilities[surest_first], np.arange(1, len(correct) + 1)
    precisions = correct[surest_first].cumsum() / (answered + 1)
    precisions -= np.sqrt(precisions * (1 - precisions) / answered) / 2
    ends_a_tie = np.diff(probabilities, append=-1) < 0
    found = []
    for wanted in PRECISIONS:
        if not len(passing := np.flatnonzero(ends_a_tie & (precisions >= wanted))):
            break
        # If the whole holdout passes, nothing speaks against answering a less sure text too.
        lowest = float(probabilities[passing[-1]]) * (passing[-1] < len(correct) - 1)
        found.append(math.floor(lowest * 1e4) / 1e4)
    return tuple(found)
