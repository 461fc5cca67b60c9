"""Each text has one class, and the classes have an order, as the stars of a rating do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.metrics import Scores
from clue_tf.metrics.ordinal import ordinal_scores
from clue_tf.tasks.single_label import SingleLabel
from clue_tf.tasks.skew import smoothed_labels
from clue_tf.tasks.task import Array, Names

_NUMBER = re.compile(r"(?:(?<![\w-])[-−])?\d+(?:[.,]\d+)?")
_STAR = re.compile("[★⭐*]")
# Words that have one order in any scale. Those between two bars rank alike.
_SCALES = (
    "none|lowest,very low,trivial|low,minor|medium,normal,moderate|high,major|"
    "very high,highest,urgent|critical|blocker",
    "very negative|negative|neutral,mixed|positive|very positive",
    "strongly disagree|disagree|neutral|agree|strongly agree",
    "very dissatisfied|dissatisfied|neutral|satisfied|very satisfied",
    "terrible,very bad,very poor|bad,poor|fair,average,ok,okay,neutral|good|"
    "very good,great|excellent",
    "zero|one|two|three|four|five|six|seven|eight|nine|ten",
)


@dataclass(frozen=True)
class Ordered(SingleLabel):
    """The classes are listed in their order."""

    name = "ordered"
    keras_objective = "clue_tf.engine.objectives:ordered_classes"
    requires = ("ordered",)

    def decide(self, probabilities: Array, confidence: Confidence) -> tuple[Array, Array]:
        """The median, which has the least expected absolute error."""
        medians = np.sum(probabilities.cumsum(axis=1)[:, :-1] < 0.5, axis=1)
        return medians, probabilities[np.arange(len(medians)), medians]

    def ranking(self, probabilities: Array, confidence: Confidence) -> Array:
        medians, _ = self.decide(probabilities, confidence)
        is_median = medians[:, None] == np.arange(probabilities.shape[1])
        return super().ranking(probabilities + is_median, confidence)

    def confidence(
        self, scores: Array, targets: Array, *, rescale: bool, measure: str, **_: object
    ) -> Confidence:
        """A rare class is not favoured, since that would move the answers away from the median."""
        return _fitted(scores[targets >= 0], targets[targets >= 0]) if rescale else Confidence()

    def confidence_bytes(self, classes: int, class_rows: Array | None = None) -> int:
        return super().confidence_bytes(classes) + 48 + 4 * classes

    def evaluate(
        self, labels: Names, probabilities: Array, classes: Names, confidence: Confidence
    ) -> Scores:
        """The error is in the labels' own numbers if they have any, and otherwise in steps."""
        scores = super().evaluate(labels, probabilities, classes, confidence)
        value_of = numbers_of({*classes, *labels})
        if None in value_of.values():
            value_of = {name: float(place) for place, name in enumerate(classes)}
        answers = self.answers(probabilities, classes, confidence)
        pairs = [
            (value_of[a], value_of[b])
            for a, b in zip(labels, answers, strict=True)
            if a in value_of
        ]
        return scores | ordinal_scores(*np.array(pairs).T) if pairs else scores  # type: ignore[return-value]


def numbers_of(labels: Iterable[str]) -> dict[str, float | None]:
    """The first number in each label, such as "4 stars", or else its count of stars."""

    def number(label: str) -> float | None:
        if found := _NUMBER.search(label):
            return float(found[0].replace(",", ".").replace("−", "-"))
        return len(_STAR.findall(label)) or None

    return {label: number(label) for label in labels}


def ranks_of(labels: Iterable[str]) -> dict[str, float | None]:
    """By their numbers, or by the scale of words that has the most. None for one that it lacks."""
    readings = [numbers_of(labels)]
    for scale in _SCALES:
        steps = enumerate(scale.split("|"))
        rank_of = {word: float(rank) for rank, words in steps for word in words.split(",")}
        readings.append({x: rank_of.get(re.sub("[_-]", " ", x.casefold())) for x in readings[0]})
    return min(readings, key=lambda ranks: [*ranks.values()].count(None))


def _fitted(scores: Array, targets: Array) -> Confidence:
    """Fit factors for the scores' slope over the classes, for their bend, and for the rest.

    The first two hold what a text says about the order. The rest is mostly noise, which a model
    that knows no order cannot tell from it.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    classes = scores.shape[1]
    truth = smoothed_labels(targets, classes)
    scores = scores.astype(float)
    slope, bend = (Confidence(trends=each).scaled(scores) - scores for each in ((2, 1), (1, 2)))
    terms = np.stack([scores, slope, bend], axis=2)

    def loss(parameters: Array) -> tuple[float, Array]:
        factors, shifts = parameters[:3], parameters[3:]
        logs = log_softmax(terms @ factors + shifts, axis=1)
        errors, pull = np.exp(logs) - truth, np.r_[0, parameters[1:]]
        gradient = np.r_[np.einsum("rc,rct->t", errors, terms), errors.sum(axis=0)]
        return -np.vdot(truth, logs) + pull @ pull, gradient + 2 * pull

    start, bounds = np.r_[1, np.zeros(2 + classes)], [(0.05, 50), *[(None, None)] * (2 + classes)]
    factor, *extras = minimize(loss, start, jac=True, bounds=bounds).x.tolist()
    trends = tuple(round(1 + extra / factor, 3) for extra in extras[:2])
    return Confidence(
        round(factor, 3), shifts=tuple(round(x, 2) for x in extras[2:]), trends=trends
    )
