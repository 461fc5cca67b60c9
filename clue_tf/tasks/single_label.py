"""Each text has exactly one class."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.metrics import Scores, score
from clue_tf.tasks.task import Array, Names, Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class SingleLabel(Task):
    """A label is a class's name. Its target is that class's number, or -1 for an unknown one."""

    name = "single-label"
    measure = "accuracy"
    activation = "softmax"
    keras_objective = "clue_tf.engine.objectives:one_class"
    is_exclusive = True

    def names(self, label: str) -> Names:
        return (label,)

    def label_of(self, name: str) -> str:
        return name

    def renaming(self, labels: Iterable[str], names: dict[str, str]) -> dict[str, str | None]:
        return {label: names.get(label, label) or None for label in set(labels)}

    def targets(self, labels: Names, classes: Names) -> Array:
        number = {label: index for index, label in enumerate(classes)}
        return np.fromiter((number.get(label, -1) for label in labels), np.int32, len(labels))

    def indicators(self, targets: Array, classes: int) -> "csr_array":
        from scipy.sparse import csr_array

        numbers, ends = targets[targets >= 0], np.cumsum(np.r_[0, targets >= 0])
        ones = np.ones(len(numbers), np.float32)
        return csr_array((ones, numbers, ends), (len(targets), classes))

    def strata(self, targets: Array) -> Array:
        return targets

    def quantile(self, probabilities: "csr_array", share: float, classes: Names) -> list[str]:
        labels = []
        for row in map(slice, probabilities.indptr, probabilities.indptr[1:]):
            order = np.argsort(-probabilities.data[row], kind="stable")
            totals = probabilities.data[row][order].cumsum()
            place = order[np.searchsorted(totals, share * totals[-1])]
            labels.append(classes[probabilities.indices[row][place]])
        return labels

    def normalise(self, scores: Array) -> Array:
        highest = scores.max(axis=1, keepdims=True)
        scores -= highest
        totals = np.exp(scores, out=scores).sum(axis=1, keepdims=True)
        scores /= totals
        return (highest + np.log(totals))[:, 0]

    def scores_of(self, probabilities: Array) -> Array:
        return np.log(probabilities.clip(min=np.finfo(np.float32).tiny))

    def log_odds(self, scores: Array, label: int) -> Array:
        return scores[:, label] - np.logaddexp.reduce(np.delete(scores, label, axis=1), axis=1)

    def quality(self, measure: str, scores: Array, targets: Array) -> float:
        answers = scores.argmax(axis=1)
        if measure == self.measure:
            return float(np.mean(answers == targets))
        from sklearn.metrics import f1_score

        return float(f1_score(targets, answers, average="macro", zero_division=0))

    def evaluate(
        self, labels: Names, probabilities: Array, classes: Names, confidence: Confidence
    ) -> Scores:
        _, sureness = self.decide(probabilities, confidence)
        return score(labels, self.answers(probabilities, classes, confidence), sureness, classes)
