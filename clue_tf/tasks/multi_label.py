"""Each text has any number of classes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from clue_tf.confidence import Confidence, Outcomes
from clue_tf.metrics import LEAST_CONSIDERED, Scores, score_sets
from clue_tf.tasks import label_confidence
from clue_tf.tasks.label_targets import KnownCells, LabelTargets
from clue_tf.tasks.partial_label import PartialLabel, known_among
from clue_tf.tasks.task import Array, Names, Record, Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class MultiLabel(Task):
    """A label is a sorted tuple of names, or a `PartialLabel` if it leaves some classes unknown.

    An unknown class of a row counts in no loss and in no score.
    """

    name = "multi-label"
    measure = "micro_f1"
    activation = "sigmoid"
    keras_objective = "clue_tf.engine.objectives:any_classes"
    is_exclusive = False
    requires = ("multi-label",)

    def names(self, label: Names) -> Names:
        return label

    def label_of(self, name: str) -> Names:
        return (name,)

    def renaming(self, labels: Iterable[Names], names: dict[str, str]) -> dict[Names, Names | None]:
        """Only the whole source shows which parts a merged class has.

        A class that keeps its name is a part of what is merged into it. A name that no row
        decides is a part of nothing.
        """
        distinct = set(labels)
        decided = set(chain(*(x.known if isinstance(x, PartialLabel) else x for x in distinct)))
        merged = set(names.values())
        parts = {old: names.get(old, old) for old in decided if old in names or old in merged}
        return {label: _renamed(label, parts) for label in distinct}

    def targets(self, labels: Sequence[Names], classes: Names) -> LabelTargets:
        return LabelTargets.of(labels, classes)

    def strata(self, targets: LabelTargets) -> Array:
        """Each row goes with its rarest class, since the common ones even out by themselves."""
        ranks = np.argsort(np.argsort(targets.has.sum(axis=0), kind="stable"))
        strata = np.full(len(targets), len(ranks))  # the rows with no class
        rows, columns = targets.has.nonzero()
        np.minimum.at(strata, rows, ranks[columns])
        return strata

    def indicators(self, targets: LabelTargets, classes: int) -> "csr_array":
        return targets.has

    def known_cells(self, targets: LabelTargets) -> KnownCells | None:
        return targets.known

    def for_keras(self, targets: LabelTargets) -> Array:
        """1 for yes, 0 for no and -1 for unknown."""
        return targets.where_known(targets.has.toarray(), otherwise=-1)

    def starting_bias(self, targets: LabelTargets, classes: int) -> Array:
        """Each class's log-odds. From zero, early steps would only learn that labels are rare."""
        deciding = len(targets) if targets.known is None else targets.known.totals()
        return self.scores_of((targets.has.sum(axis=0) + 0.5) / (deciding + 1))

    def normalise(self, scores: Array) -> Array:
        odds = np.exp(scores.clip(-50, 50, out=scores), out=scores)
        partitions = np.log1p(odds).sum(axis=1)
        odds /= 1 + odds
        return partitions

    def quantile(self, probabilities: "csr_array", share: float, classes: Names) -> list[Names]:
        has = probabilities > share
        each = np.split(has.indices, has.indptr[1:-1])
        return [tuple(sorted(classes[number] for number in numbers)) for numbers in each]

    def quality(self, measure: str, scores: Array, targets: LabelTargets) -> float:
        return label_confidence.best_f1(measure, scores, targets)

    def calibration(self, scores: Array, targets: LabelTargets) -> tuple[float, float]:
        _, slope, loss = label_confidence.fit_link(scores, targets)
        return slope, loss

    def confidence(
        self, scores: Array, targets: LabelTargets, *, rescale: bool, measure: str, **_: Any
    ) -> Confidence:
        """Each label gets its own shift and threshold, so skew needs no more correction."""
        found = label_confidence.calibrated(scores, targets) if rescale else Confidence()
        probabilities = self.probabilities(found.scaled(scores))
        chosen = label_confidence.thresholds(measure, probabilities, targets)
        return replace(found, label_thresholds=chosen)

    def outcomes(
        self, probabilities: Array, targets: LabelTargets, classes: Names, confidence: Confidence
    ) -> Outcomes:
        # Past twice as many answers as there are true labels, under half of them can be right.
        rows, columns = label_confidence.highest(probabilities, targets, 2 * targets.has.nnz + 1)
        return Outcomes(probabilities[rows, columns], targets.has[rows, columns] > 0)

    def confidence_bytes(self, classes: int, class_rows: Array | None = None) -> int:
        return 208 + 8 * classes

    def probabilities(self, scores: Array) -> Array:
        """This spares prediction the logarithms of `normalise`."""
        np.exp(np.minimum(-scores, 80), out=scores)
        scores += 1
        return np.reciprocal(scores, out=scores)

    def scores_of(self, probabilities: Array) -> Array:
        limits = np.finfo(np.float32)
        probabilities = probabilities.clip(limits.tiny, 1 - limits.epsneg)
        return np.log(probabilities) - np.log1p(-probabilities)

    def log_odds(self, scores: Array, label: int) -> Array:
        return scores[:, label]

    def answers(
        self, probabilities: Array, classes: Names, confidence: Confidence
    ) -> list[list[str]]:
        """The labels that reach their thresholds, with the likeliest first."""
        answers: list[list[str]] = [[] for _ in probabilities]
        rows, columns = np.nonzero(probabilities >= np.array(confidence.label_thresholds or 0.5))
        for at in np.argsort(-probabilities[rows, columns], kind="stable"):
            answers[rows[at]].append(classes[columns[at]])
        return answers

    def doubts(self, probabilities: Array, confidence: Confidence) -> Array:
        limits = np.clip(confidence.label_thresholds or 0.5, 1e-6, 1 - 1e-6)
        return np.minimum(probabilities / limits, (1 - probabilities) / (1 - limits)).max(axis=1)

    def evaluate(
        self, labels: Sequence[Names], probabilities: Array, classes: Names, confidence: Confidence
    ) -> Scores:
        names = [*classes, *sorted(self.class_counts(labels).keys() - {*classes})]
        truth = self.targets(labels, names)
        answers = self.answers(probabilities, classes, confidence)
        given = [[*known_among(each, label)] for each, label in zip(answers, labels, strict=True)]
        known = None if truth.known is None else truth.known.mask
        return score_sets(truth.has, self.targets(given, names).has, probabilities, names, known)

    def records(
        self, labels: Sequence[Names], probabilities: Array, classes: Names, confidence: Confidence
    ) -> Iterator[Record]:
        answers = self.answers(probabilities, classes, confidence)
        places = {name: place for place, name in enumerate(classes)}
        # Of many labels nearly all are unlikely. A record needs those that a threshold can give.
        least = min((LEAST_CONSIDERED, *confidence.thresholds))
        for label, answer, row in zip(labels, answers, probabilities, strict=True):
            named = (places[name] for name in (*label, *answer) if name in places)
            kept = sorted({*np.flatnonzero(row >= least).tolist(), *named})
            record: Record = {"label": [*label], "predicted": sorted(answer)}
            record["probabilities"] = {classes[at]: round(float(row[at]), 6) for at in kept}
            if least < LEAST_CONSIDERED:
                record["least_probability"] = least
            if isinstance(label, PartialLabel):
                record["known"] = sorted(label.known)
            yield record

    def recorded_label(self, record: Record) -> Names:
        if "known" in record:
            return PartialLabel(record["label"], frozenset(record["known"]))
        return record["label"]

    def recorded_candidates(self, record: Record) -> tuple[dict[str, float], float]:
        return record["probabilities"], record.get("least_probability", LEAST_CONSIDERED)


def _renamed(label: Names, names: dict[str, str]) -> Names | None:
    """A row has a merged class if it has any part, and lacks it only if it lacks every part."""
    given = {names.get(name, name) for name in label} - {""}
    if not isinstance(label, PartialLabel):
        return tuple(sorted(given))
    partly_decided = {names.get(name, name) for name in label.known}
    partly_unknown = {new for old, new in names.items() if old not in label.known}
    known = given | (partly_decided - partly_unknown - {""})
    return PartialLabel(given, frozenset(known)) if known else None
