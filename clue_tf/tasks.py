"""What is asked of a model: its targets, its losses, its answers, and how they are scored.

Prediction imports this with NumPy alone, so the methods for training import what else they need.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.confidence import Confidence, thresholds
from clue_tf.metrics import Scores, score

Array = NDArray[Any]  # scores and probabilities are (rows, classes)


class Task(ABC):
    name: str
    activation: str  # of a network's last layer
    keras_loss: str  # a class of both `keras.losses` and `keras.metrics`

    @abstractmethod
    def classes(self, labels: Sequence[Any]) -> set[str]:
        """The classes that these rows' labels name."""

    @abstractmethod
    def targets(self, labels: Sequence[Any], classes: Sequence[str]) -> Array:
        """These rows' labels as numbers."""

    @abstractmethod
    def strata(self, targets: Array) -> Array:
        """A group number for each row. Splits and class weights keep the groups in proportion."""

    @abstractmethod
    def indicators(self, targets: Array, classes: int) -> Array:
        """1 where a row has a class, and 0 elsewhere."""

    @abstractmethod
    def probabilities(self, scores: Array) -> Array:
        """It may overwrite `scores`."""

    @abstractmethod
    def decide(self, scores: Array) -> Array:
        """The answers, in the form of the targets. It takes probabilities too."""

    @abstractmethod
    def answers(self, probabilities: Array, classes: Sequence[str]) -> list[Any]:
        """The answers, in the form of the labels."""

    @abstractmethod
    def log_odds(self, scores: Array, label: int) -> Array: ...

    @abstractmethod
    def hinge_errors(self, scores: Array, targets: Array) -> Array:
        """How far each score falls short of its margin, which is the squared hinge's gradient."""

    @abstractmethod
    def cross_entropy(self, scores: Array, targets: Array) -> float: ...

    @abstractmethod
    def confidence(self, scores: Array, targets: Array, *, rescale: bool) -> Confidence:
        """Fit what a model file keeps of its holdout."""

    @abstractmethod
    def evaluate(
        self, labels: Sequence[Any], probabilities: Array, classes: list[str]
    ) -> Scores: ...

    def calibration(self, scores: Array, targets: Array) -> tuple[float, float]:
        """The factor of the scores that fits the targets best, and its cross-entropy."""
        from scipy.optimize import minimize_scalar

        best = minimize_scalar(
            lambda log_factor: self.cross_entropy(np.exp(log_factor) * scores, targets),
            bounds=(-3, 4),
            options={"xatol": 1e-3},
        )
        return float(np.exp(best.x)), float(best.fun)

    def macro_f1(self, scores: Array, targets: Array) -> float:
        from sklearn.metrics import f1_score

        return float(f1_score(targets, self.decide(scores), average="macro", zero_division=0))


class SingleLabel(Task):
    """Each text has one class. Its target is that class's number, or -1 for an unknown one."""

    name, activation, keras_loss = "single-label", "softmax", "SparseCategoricalCrossentropy"

    def classes(self, labels: Sequence[str]) -> set[str]:
        return set(labels)

    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Array:
        number = {label: index for index, label in enumerate(classes)}
        return np.fromiter((number.get(label, -1) for label in labels), np.int32, len(labels))

    def strata(self, targets: Array) -> Array:
        return targets

    def indicators(self, targets: Array, classes: int) -> Array:
        return np.eye(classes, dtype=np.float32)[targets]

    def probabilities(self, scores: Array) -> Array:
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        return np.divide(scores, scores.sum(axis=1, keepdims=True), out=scores)

    def decide(self, scores: Array) -> Array:
        return scores.argmax(axis=1)

    def answers(self, probabilities: Array, classes: Sequence[str]) -> list[str]:
        return [classes[best] for best in self.decide(probabilities)]

    def log_odds(self, scores: Array, label: int) -> Array:
        return scores[:, label] - np.logaddexp.reduce(np.delete(scores, label, axis=1), axis=1)

    def hinge_errors(self, scores: Array, targets: Array) -> Array:
        rows, errors = np.arange(len(targets)), np.maximum(scores + 1, 0)
        errors[rows, targets] = np.minimum(scores[rows, targets] - 1, 0)
        return errors

    def cross_entropy(self, scores: Array, targets: Array) -> float:
        """The labels are smoothed as in Platt's method, or a faultless holdout means certainty."""
        from scipy.special import log_softmax

        logs, doubt = log_softmax(scores, axis=1), 1 / (len(targets) + 1)
        return -(1 - doubt) * logs[np.arange(len(targets)), targets].mean() - doubt * logs.mean()

    def confidence(self, scores: Array, targets: Array, *, rescale: bool) -> Confidence:
        factor = round(self.calibration(scores, targets)[0], 3) if rescale else 1.0
        surest = self.probabilities(factor * scores).max(axis=1)
        return Confidence(factor, thresholds(surest, self.decide(scores) == targets))

    def evaluate(self, labels: Sequence[str], probabilities: Array, classes: list[str]) -> Scores:
        predicted = self.answers(probabilities, classes)
        return score(labels, predicted, probabilities.max(axis=1), classes)


SINGLE_LABEL = SingleLabel()
TASKS: dict[str, Task] = {SINGLE_LABEL.name: SINGLE_LABEL}
