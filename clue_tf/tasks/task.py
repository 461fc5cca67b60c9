"""What every task can do."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from clue_tf.confidence import Confidence
from clue_tf.metrics import Scores
from clue_tf.tasks.label_targets import KnownCells
from clue_tf.tasks.partial_label import known_among

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]  # scores and probabilities are (rows, classes)
Label = Any  # all that one row is labelled with, in the task's own form
Targets = Any  # labels as numbers, which can be indexed by row
Record = dict[str, Any]  # a line of a run's test.jsonl


class Task(ABC):
    name: str
    measure: str  # the score that is shown first, and that chooses among models
    activation: str  # of a network's last layer
    keras_objective: str  # "module:attribute" of an `engine.objectives.Objective`
    is_exclusive: bool  # whether the classes compete, so that only differences of scores matter
    requires: tuple[str, ...] = ()  # of the reader of a model file

    # Labels and targets.

    @abstractmethod
    def names(self, label: Label) -> Sequence[str]:
        """The classes of one row."""

    @abstractmethod
    def label_of(self, name: str) -> Label:
        """The label of a row that has this class alone."""

    @abstractmethod
    def renamed(self, label: Label, names: dict[str, str]) -> Label | None:
        """Without the classes whose new name is empty. None if the row is then unlabelled."""

    def renaming(self, labels: Iterable[Label], names: dict[str, str]) -> dict[Label, Label | None]:
        """What each of a source's labels is `renamed` to."""
        return {label: self.renamed(label, names) for label in set(labels)}

    def disagree(self, labels: Iterable[Label]) -> bool:
        """Whether one of the labels gives a class that another rules out."""
        each = [self.names(label) for label in labels]
        given = set(chain(*each))
        return any(known_among(given, names) != set(names) for names in each)

    def class_counts(self, labels: Iterable[Label]) -> Counter[str]:
        return Counter(chain.from_iterable(map(self.names, labels)))

    def rarest_classes(self, labels: Sequence[Label]) -> list[str]:
        """One class to stand for each row in a plot."""
        rarity = self.class_counts(labels).__getitem__
        return [min(self.names(label), key=rarity, default="no label") for label in labels]

    @abstractmethod
    def targets(self, labels: Sequence[Label], classes: Sequence[str]) -> Targets: ...

    @abstractmethod
    def strata(self, targets: Targets) -> Array:
        """A group number for each row. Splits and class weights keep the groups in proportion."""

    @abstractmethod
    def indicators(self, targets: Targets, classes: int) -> "csr_array":
        """1 where a row has a class."""

    def known_cells(self, targets: Targets) -> KnownCells | None:
        """Which classes each row decides. None if every row decides all of them."""
        return None

    # Fitting.

    @abstractmethod
    def for_keras(self, targets: Targets) -> Array:
        """One batch's targets, as the loss takes them."""

    @abstractmethod
    def starting_bias(self, targets: Targets, classes: int) -> Array:
        """Of a network's last layer."""

    @abstractmethod
    def fit_svm(
        self, svm: Any, features: Any, targets: Targets, weights: Array | None
    ) -> tuple[Array, Array]:
        """The kernel and the bias that scikit-learn's `LinearSVC` finds."""

    @abstractmethod
    def fit_logistic(
        self, features: Array, targets: Targets, weights: Array | None
    ) -> tuple[Array, Array]:
        """The kernel and the bias of a logistic regression over unit vectors."""

    @abstractmethod
    def hinge_errors(self, scores: Array, targets: Targets) -> Array:
        """How far each score falls short of its margin, which is the squared hinge's gradient."""

    @abstractmethod
    def normalise(self, scores: Array) -> Array:
        """Turn scores into probabilities in place, and return each row's log-partition."""

    @abstractmethod
    def quantile(
        self, probabilities: "csr_array", share: float, classes: Sequence[str]
    ) -> list[Label]:
        """Each row's label at the quantile `share` of its probabilities.

        Over evenly spaced shares, a class is given about as often as its probability says.
        """

    # Choosing on the holdout.

    @abstractmethod
    def quality(self, measure: str, scores: Array, targets: Targets) -> float:
        """`self.measure` or "macro_f1", of scores that are not calibrated yet."""

    @abstractmethod
    def calibration(self, scores: Array, targets: Targets) -> tuple[float, float]:
        """The factor of the scores that fits the targets best, and its cross-entropy."""

    @abstractmethod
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

        Giving `class_rows`, the number of training rows of each class, asks for the correction of
        skew. With `favour_rare`, the answers then also lean towards the rare classes.
        """

    def is_skewed(self, class_rows: Array) -> bool:
        """Whether classes with these numbers of rows need the correction of skew."""
        return False

    @abstractmethod
    def outcomes(
        self, probabilities: Array, targets: Targets, confidence: Confidence
    ) -> tuple[Array, Array]:
        """The probability of each answer that a threshold may let pass, and whether it is right."""

    @abstractmethod
    def confidence_bytes(self, classes: int, class_rows: Array | None = None) -> int:
        """The most that a `Confidence` adds to a file, with any skew that `class_rows` show."""

    # Answering.

    @abstractmethod
    def probabilities(self, scores: Array) -> Array:
        """It may overwrite `scores`."""

    @abstractmethod
    def scores_of(self, probabilities: Array) -> Array:
        """The inverse of `probabilities`."""

    @abstractmethod
    def log_odds(self, scores: Array, label: int) -> Array: ...

    @abstractmethod
    def answers(
        self, probabilities: Array, classes: Sequence[str], confidence: Confidence
    ) -> list[Label]: ...

    @abstractmethod
    def doubts(self, probabilities: Array, confidence: Confidence) -> Array:
        """From 0 to 1, how near each row's answer is to being another."""

    # Scoring.

    @abstractmethod
    def evaluate(
        self,
        labels: Sequence[Label],
        probabilities: Array,
        classes: list[str],
        confidence: Confidence,
    ) -> Scores: ...

    @abstractmethod
    def records(
        self,
        labels: Sequence[Label],
        probabilities: Array,
        classes: Sequence[str],
        confidence: Confidence,
    ) -> Iterator[Record]:
        """What a run keeps of each row."""

    def recorded_label(self, record: Record) -> Label:
        """The true label of a record's row."""
        return record["label"]

    def recorded_candidates(self, record: Record) -> tuple[dict[str, float], float]:
        """The labels that some threshold would give a record's row, with their probabilities.

        The second result is the probability under which labels may be missing from the record.
        """
        return {record["predicted"]: record["probability"]}, 0

    @abstractmethod
    def decisions(self, record: Record) -> list[Record]:
        """What the model had to decide about the row of one record.

        Each has the class that it is `about` and that one's `probability`, whether the row truly
        `has` that class, whether the model was `right`, and how `sure` it was of its answer.
        """
