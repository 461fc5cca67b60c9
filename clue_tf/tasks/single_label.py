"""Each text has exactly one class."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.metrics import Scores, score
from clue_tf.tasks import skew
from clue_tf.tasks.task import Array, Record, Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SingleLabel(Task):
    """A label is a class's name. Its target is that class's number, or -1 for an unknown one."""

    name, measure, activation, is_exclusive = "single-label", "accuracy", "softmax", True
    keras_objective = "clue_tf.engine.objectives:one_class"

    def names(self, label: str) -> Sequence[str]:
        return (label,)

    def label_of(self, name: str) -> str:
        return name

    def renamed(self, label: str, names: dict[str, str]) -> str | None:
        return names.get(label, label) or None

    def targets(self, labels: Sequence[str], classes: Sequence[str]) -> Array:
        number = {label: index for index, label in enumerate(classes)}
        return np.fromiter((number.get(label, -1) for label in labels), np.int32, len(labels))

    def strata(self, targets: Array) -> Array:
        return targets

    def indicators(self, targets: Array, classes: int) -> "csr_array":
        from scipy.sparse import eye_array

        return eye_array(classes, dtype=np.float32, format="csr")[targets]

    def for_keras(self, targets: Array) -> Array:
        return targets

    def starting_bias(self, targets: Array, classes: int) -> Array:
        return np.zeros(classes, np.float32)

    def fit_svm(
        self, svm: Any, features: Any, targets: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        return _kernel_and_bias(svm.fit(features, targets, weights), share_of_two=1)

    def fit_logistic(
        self, features: Array, targets: Array, weights: Array | None
    ) -> tuple[Array, Array]:
        from sklearn.linear_model import LogisticRegression

        regression = LogisticRegression(C=20, max_iter=300).fit(features, targets, weights)
        return _kernel_and_bias(regression, share_of_two=0.5)

    def hinge_errors(self, scores: Array, targets: Array) -> Array:
        rows, errors = np.arange(len(targets)), scores + 1
        np.maximum(errors, 0, out=errors)
        errors[rows, targets] = np.minimum(scores[rows, targets] - 1, 0)
        return errors

    def normalise(self, scores: Array) -> Array:
        scores -= (highest := scores.max(axis=1, keepdims=True))
        totals = np.exp(scores, out=scores).sum(axis=1, keepdims=True)
        scores /= totals
        return (highest + np.log(totals))[:, 0]

    def quantile(
        self, probabilities: "csr_array", share: float, classes: Sequence[str]
    ) -> list[str]:
        labels = []
        for row in map(slice, probabilities.indptr, probabilities.indptr[1:]):
            order = np.argsort(-probabilities.data[row], kind="stable")
            totals = probabilities.data[row][order].cumsum()
            place = order[np.searchsorted(totals, share * totals[-1])]
            labels.append(classes[probabilities.indices[row][place]])
        return labels

    def quality(self, measure: str, scores: Array, targets: Array) -> float:
        from sklearn.metrics import f1_score

        if measure == self.measure:
            return float(np.mean(scores.argmax(axis=1) == targets))
        return float(f1_score(targets, scores.argmax(axis=1), average="macro", zero_division=0))

    def calibration(self, scores: Array, targets: Array) -> tuple[float, float]:
        from scipy.optimize import minimize_scalar

        best = minimize_scalar(
            lambda log_factor: _cross_entropy(np.exp(log_factor) * scores, targets),
            bounds=(-3, 4),
            options={"xatol": 1e-3},
        )
        return float(np.exp(best.x)), float(best.fun)

    def confidence(
        self,
        scores: Array,
        targets: Array,
        *,
        rescale: bool,
        measure: str,
        class_rows: Array | None = None,
        favour_rare: bool = False,
    ) -> Confidence:
        known = targets >= 0  # the others say nothing of the scale
        if class_rows is not None:
            trend = np.log(class_rows)
            return skew.fit_scaling(scores[known], targets[known], trend, favour_rare=favour_rare)
        factor = round(self.calibration(scores[known], targets[known])[0], 3) if rescale else 1.0
        return Confidence(factor)

    def outcomes(
        self, probabilities: Array, targets: Array, confidence: Confidence
    ) -> tuple[Array, Array]:
        answers, sureness = confidence.first(probabilities)
        return sureness, answers == targets

    def confidence_bytes(self, classes: int, class_rows: Array | None = None) -> int:
        if class_rows is not None and self.is_skewed(class_rows):
            return 128 + 2 * classes + skew.added_bytes(classes)
        return 128 + 2 * classes

    def is_skewed(self, class_rows: Array) -> bool:
        return skew.is_skewed(class_rows)

    def probabilities(self, scores: Array) -> Array:
        self.normalise(scores)
        return scores

    def scores_of(self, probabilities: Array) -> Array:
        return np.log(probabilities.clip(min=np.finfo(np.float32).tiny))

    def log_odds(self, scores: Array, label: int) -> Array:
        return scores[:, label] - np.logaddexp.reduce(np.delete(scores, label, axis=1), axis=1)

    def answers(
        self, probabilities: Array, classes: Sequence[str], confidence: Confidence
    ) -> list[str]:
        return [classes[best] for best in confidence.first(probabilities)[0]]

    def doubts(self, probabilities: Array, confidence: Confidence) -> Array:
        weighted = confidence.weighted(probabilities)
        second, first = np.partition(weighted, -2, axis=1)[:, -2:].T
        return 1 - (first - second) / weighted.sum(axis=1)

    def evaluate(
        self,
        labels: Sequence[str],
        probabilities: Array,
        classes: list[str],
        confidence: Confidence,
    ) -> Scores:
        predicted = self.answers(probabilities, classes, confidence)
        return score(labels, predicted, confidence.first(probabilities)[1], classes)

    def records(
        self,
        labels: Sequence[str],
        probabilities: Array,
        classes: Sequence[str],
        confidence: Confidence,
    ) -> Iterator[Record]:
        answers = self.answers(probabilities, classes, confidence)
        _, sureness = confidence.first(probabilities)
        for label, answer, sure in zip(labels, answers, sureness, strict=True):
            yield {"label": label, "predicted": answer, "probability": round(float(sure), 6)}

    def decisions(self, record: Record) -> list[Record]:
        right, probability = record["label"] == record["predicted"], record["probability"]
        outcome = {"has": right, "right": right, "sure": probability}
        return [{"about": record["predicted"], "probability": probability} | outcome]


def _kernel_and_bias(fitted: Any, share_of_two: float) -> tuple[Array, Array]:
    kernel, bias = fitted.coef_.T.astype(np.float32), fitted.intercept_.astype(np.float32)
    if len(bias) > 1:
        return kernel, bias
    # Of two classes, scikit-learn scores only the second.
    return share_of_two * np.hstack([-kernel, kernel]), share_of_two * np.r_[-bias, bias]


def _cross_entropy(scores: Array, targets: Array) -> float:
    """The labels are smoothed as in Platt's method, or a faultless holdout means certainty."""
    from scipy.special import log_softmax

    logs, doubt = log_softmax(scores, axis=1), 1 / (len(targets) + 1)
    return -(1 - doubt) * logs[np.arange(len(targets)), targets].mean() - doubt * logs.mean()
