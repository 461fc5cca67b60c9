"""What a model is asked to do: its targets, its loss, its decision and its metrics."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.confidence import Confidence, Outcomes
from clue_tf.metrics import Scores
from clue_tf.tasks import skew
from clue_tf.tasks.abstention import Abstention
from clue_tf.tasks.label_targets import KnownCells
from clue_tf.tasks.partial_label import known_among

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]  # scores and probabilities are (rows, classes)
Label = Any  # all that one row is labelled with, in the task's own form
Names = Sequence[str]
Targets = Any  # labels as numbers, which can be indexed by row
Candidates = dict[str, float]  # labels, each with its probability
Record = dict[str, Any]  # a line of a run's test.jsonl

_FALSE_ALARMS_OF_A_NEW_CLASS = 0.15  # as a share of an average class's rows


class Task(ABC):
    """A subclass says what its labels are, how scores become probabilities, and how it is scored.

    The calibration and the decision are derived from those, for a task that answers with the one
    class that `decide` picks. A task with other answers, such as sets, overrides them.
    """

    name: str
    measure: str  # the score that is shown first, and that chooses among models
    activation: str  # of a network's last layer
    keras_objective: str  # "module:attribute" of an `engine.objectives.Objective`
    is_exclusive: bool  # whether the classes compete, so that only differences of scores matter
    requires: tuple[str, ...] = ()  # what the reader of a model file must understand

    # Labels and targets.

    @abstractmethod
    def names(self, label: Label) -> Names:
        """The classes of one row."""

    @abstractmethod
    def label_of(self, name: str) -> Label:
        """The label of a row that has this class alone."""

    @abstractmethod
    def renaming(self, labels: Iterable[Label], names: dict[str, str]) -> dict[Label, Label | None]:
        """What each of a source's labels becomes when its classes get these new names.

        A class whose new name is empty is dropped. A label becomes None if nothing is left of it.
        """

    @abstractmethod
    def targets(self, labels: Sequence[Label], classes: Names) -> Targets:
        """The labels as numbers."""

    @abstractmethod
    def indicators(self, targets: Targets, classes: int) -> "csr_array":
        """A (rows, classes) matrix with a 1 where a row has a class."""

    @abstractmethod
    def strata(self, targets: Targets) -> Array:
        """A group number for each row. Splits and class weights keep the groups in proportion."""

    @abstractmethod
    def quantile(self, probabilities: "csr_array", share: float, classes: Names) -> list[Label]:
        """Each row's label at the quantile `share` of its probabilities.

        This turns soft targets into labels. Over evenly spaced shares, a class is given about as
        often as its probability says.
        """

    def known_cells(self, targets: Targets) -> KnownCells | None:
        """Which classes each row decides. None if every row decides all of them."""
        return None

    def disagree(self, labels: Iterable[Label]) -> bool:
        """Whether one of the labels gives a class that another rules out."""
        each = [self.names(label) for label in labels]
        given = set(chain(*each))
        return any(known_among(given, names) != set(names) for names in each)

    def class_counts(self, labels: Iterable[Label]) -> Counter[str]:
        """How many of the labels have each class."""
        return Counter(chain.from_iterable(map(self.names, labels)))

    def rarest_classes(self, labels: Sequence[Label]) -> list[str]:
        """One class to stand for each row in a plot."""
        rarity = self.class_counts(labels).__getitem__
        return [min(self.names(label), key=rarity, default="no label") for label in labels]

    # The loss, which is the cross-entropy of the probabilities that scores stand for.

    @abstractmethod
    def normalise(self, scores: Array) -> Array:
        """Turn scores into probabilities in place, and return each row's log-partition.

        A row's cross-entropy is its log-partition less the scores of its true classes.
        """

    @abstractmethod
    def scores_of(self, probabilities: Array) -> Array:
        """The inverse of `probabilities`."""

    @abstractmethod
    def log_odds(self, scores: Array, label: int) -> Array:
        """Each row's log-odds of one class."""

    def probabilities(self, scores: Array) -> Array:
        """The probabilities that `scores` stand for, which may overwrite them."""
        self.normalise(scores)
        return scores

    def for_keras(self, targets: Targets) -> Array:
        """One batch's targets, as the Keras loss takes them."""
        return targets

    def starting_bias(self, targets: Targets, classes: int) -> Array:
        """The bias from which a model's last layer starts."""
        return np.zeros(classes, np.float32)

    # Calibration, on rows that the model did not train on.

    def calibration(self, scores: Array, targets: Targets) -> tuple[float, float]:
        """Temperature scaling: the best factor for the scores, and the cross-entropy with it."""
        from scipy.optimize import minimize_scalar

        # A row of a class that the model lacks says nothing about the scale, and is left out.
        rows, numbers = self.indicators(targets, scores.shape[1]).nonzero()
        of_truth, scores = scores[rows, numbers].mean(dtype=float), scores[rows].astype(float)
        # The labels are smoothed as in Platt's method, or faultless rows would mean certainty.
        doubt = 1 / (len(scores) + 1)
        agreement = (1 - doubt) * of_truth + doubt * scores.mean()

        def loss(log_factor: float) -> float:
            factor = np.exp(log_factor)
            return self.normalise(factor * scores).mean() - factor * agreement

        best = minimize_scalar(loss, bounds=(-3, 4), options={"xatol": 1e-3})
        return float(np.exp(best.x)), float(best.fun)

    def is_skewed(self, class_rows: Array) -> bool:
        """Whether classes with these numbers of rows need the correction of skew.

        Classes that do not compete each have a shift and a threshold of their own in any case.
        """
        return self.is_exclusive and skew.is_skewed(class_rows)

    def confidence(
        self,
        scores: Array,
        targets: Targets,
        *,
        rescale: bool,
        measure: str,
        class_rows: Array | None = None,
        favour_rare: bool = False,
    ) -> Confidence:
        """Fit how scores become probabilities and answers.

        Args:
            scores: A model's scores for rows that it did not train on.
            targets: The targets of those rows.
            rescale: Whether to calibrate the probabilities.
            measure: The score that any thresholds of the answers should maximise.
            class_rows: How many training rows have each class, or any multiple of that. Giving it
                asks for the correction of skew.
            favour_rare: Whether that correction makes the answers lean towards the rare classes.
        """
        if class_rows is None:
            return Confidence(round(self.calibration(scores, targets)[0], 3) if rescale else 1.0)
        rows, numbers = self.indicators(targets, scores.shape[1]).nonzero()
        return skew.fit_scaling(scores[rows], numbers, np.log(class_rows), favour_rare=favour_rare)

    def with_room_for(self, classes: list[int], scores: Array, scaling: Confidence) -> Confidence:
        """Raise the scores of classes that have no rows, which a model would hardly ever give.

        Each is raised until it takes a small share of the held-out rows, which have other classes.
        """
        scaled = scaling.scaled(scores) + np.log(scaling.decision_weights or 1)
        if self.is_exclusive:
            limits = np.delete(scaled, classes, axis=1).max(axis=1, keepdims=True)
        else:
            thresholds = np.broadcast_to(scaling.label_thresholds or 0.5, scores.shape[1])
            limits = self.scores_of(thresholds[None, classes])
        share = _FALSE_ALARMS_OF_A_NEW_CLASS / scores.shape[1]
        shifts = np.zeros(scores.shape[1]) + (scaling.shifts or 0)
        gaps = np.quantile(limits - scaled[:, classes], share, axis=0).clip(min=0)
        # With few held-out rows, the share comes to less than one row. A class that was raised
        # enough to take even one of them would take far too many texts, so it is raised by less.
        shifts[classes] += gaps * min(share * len(scores), 1)
        return replace(scaling, shifts=tuple(shifts.round(2).tolist()))

    def confidence_bytes(self, classes: int, class_rows: Array | None = None) -> int:
        """The most that a `Confidence` adds to a file, with any skew that `class_rows` show."""
        is_skewed = class_rows is not None and self.is_skewed(class_rows)
        return 128 + 2 * classes + (skew.added_bytes(classes) if is_skewed else 0)

    # The decision.

    def decide(self, probabilities: Array, confidence: Confidence) -> tuple[Array, Array]:
        """The number of the class that each row is given, and that class's probability."""
        return confidence.first(probabilities)

    def answers(self, probabilities: Array, classes: Names, confidence: Confidence) -> list[Label]:
        """The label that each row is given."""
        numbers, _ = self.decide(probabilities, confidence)
        return [self.label_of(classes[number]) for number in numbers.tolist()]

    def ranking(self, probabilities: Array, confidence: Confidence) -> Array:
        """Each row's classes in the model's order of choice."""
        return np.argsort(-confidence.weighted(probabilities), axis=1, kind="stable")

    def candidates(
        self, probabilities: Array, classes: Names, confidence: Confidence
    ) -> list[Candidates]:
        """For each row, the labels that it may be `given`."""
        place = {name: number for number, name in enumerate(classes)}
        answers = self.answers(probabilities, classes, confidence)
        return [
            {name: float(row[place[name]]) for name in self.names(answer)}
            for row, answer in zip(probabilities, answers, strict=True)
        ]

    def given(self, candidates: Candidates, threshold: float) -> list[tuple[str, float]]:
        """Those of a row's candidates that it is given at a threshold."""
        return [(name, each) for name, each in candidates.items() if each >= threshold]

    def outcomes(
        self, probabilities: Array, targets: Targets, classes: Names, confidence: Confidence
    ) -> Outcomes:
        numbers, sureness = self.decide(probabilities, confidence)
        has = self.indicators(targets, len(classes))
        return Outcomes(sureness, has[np.arange(len(numbers)), numbers] > 0)

    def abstention(
        self,
        labels: Iterable[Label],
        candidates: Sequence[Mapping[str, float]],
        in_scope: Sequence[bool],
        least: float = 0,
    ) -> Abstention:
        """What each threshold gives on rows that have these true labels."""
        return Abstention([*map(self.names, labels)], candidates, in_scope, least)

    def doubts(self, probabilities: Array, confidence: Confidence) -> Array:
        """From 0 to 1, how near each row's answer is to being another."""
        weighted = confidence.weighted(probabilities)
        second, first = np.partition(weighted, -2, axis=1)[:, -2:].T
        return 1 - (first - second) / weighted.sum(axis=1)

    # Metrics, and what a run keeps of each scored row.

    @abstractmethod
    def quality(self, measure: str, scores: Array, targets: Targets) -> float:
        """`self.measure` or "macro_f1", of scores that are not calibrated yet."""

    @abstractmethod
    def evaluate(
        self, labels: Sequence[Label], probabilities: Array, classes: Names, confidence: Confidence
    ) -> Scores:
        """Every score of the answers against the true `labels`, each with its interval."""

    def records(
        self, labels: Sequence[Label], probabilities: Array, classes: Names, confidence: Confidence
    ) -> Iterator[Record]:
        """What a run keeps of each row."""
        answers = self.answers(probabilities, classes, confidence)
        _, sureness = self.decide(probabilities, confidence)
        for label, answer, sure in zip(labels, answers, sureness, strict=True):
            yield {"label": label, "predicted": answer, "probability": round(float(sure), 6)}

    def recorded_label(self, record: Record) -> Label:
        """The true label of a record's row."""
        return record["label"]

    def recorded_candidates(self, record: Record) -> tuple[dict[str, float], float]:
        """The labels that some threshold would give a record's row, with their probabilities.

        The second result is the probability under which labels may be missing from the record.
        """
        return {record["predicted"]: record["probability"]}, 0

    def recorded_fallbacks(self, record: Record) -> Candidates:
        """The broader labels that a record's row gets where a threshold withholds its answer."""
        return {}

    def decisions(self, record: Record) -> Iterator[Record]:
        """What the model had to decide about the row of one record.

        Each has the class that it is `about` and that one's `probability`, whether the row truly
        `has` that class, whether the model was `right`, and how `sure` it was of its answer.
        """
        truth, given = self.names(self.recorded_label(record)), self.names(record["predicted"])
        candidates, _ = self.recorded_candidates(record)
        if not self.is_exclusive:  # missing a class that the model lacks is a mistake of its own
            candidates = dict.fromkeys(truth, 0.0) | candidates
        known = known_among(candidates, truth)
        for name, probability in candidates.items():
            if name in known:
                has, is_given = name in truth, name in given
                sure = probability if is_given else 1 - probability
                outcome = {"has": has, "right": has == is_given, "sure": sure}
                yield {"about": name, "probability": probability} | outcome
