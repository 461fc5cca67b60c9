"""What a run's figures mean for its user: a verdict, next steps, thresholds and confusions."""

from collections import Counter, defaultdict
from typing import NamedTuple

from clue_tf.confidence import PRECISIONS
from clue_tf.metrics.estimates import Estimate
from clue_tf.model_kinds import BASELINE
from clue_tf.runs.finished import FinishedRun
from clue_tf.runs.verdicts import against_baseline, weak_classes
from clue_tf.tasks.abstention import AtThreshold, ClassAtThreshold, never_given
from clue_tf.tasks.partial_label import known_among

SURE = 0.8  # A mistake that the model is this sure of is listed as a likely wrong label.
_WANTED_PRECISION = 0.95
_MOST_CLASSES_AT_A_THRESHOLD = 150


class Threshold(NamedTuple):
    """The threshold for one precision, and its scores if the run kept enough to compute them."""

    asked: float
    threshold: float
    scores: AtThreshold | None

    def weakest_classes(self) -> list[tuple[str, ClassAtThreshold]]:
        """The classes with the lowest recall. Any that no row has come last."""
        classes = self.scores["classes_at_threshold"] if self.scores else {}
        by_recall = sorted(classes.items(), key=lambda x: (not x[1]["rows"], x[1]["recall"] or 0))
        return by_recall[:_MOST_CLASSES_AT_A_THRESHOLD]


class Step(NamedTuple):
    finding: str
    section: str
    command: str = ""


def verdict(run: FinishedRun) -> str:
    if "baseline" in run.metrics:
        return against_baseline(run, run.task.measure)
    return "" if run.config["model"] == BASELINE else "This run skipped the linear baseline."


def thresholds(run: FinishedRun) -> list[Threshold]:
    """The thresholds of `--min-precision`, and what each gives on the report's rows."""
    abstention = run.abstention
    return [
        Threshold(asked, each, abstention.at(each) if each >= abstention.least else None)
        for asked, each in zip(PRECISIONS, run.opened[0].confidence.thresholds, strict=False)
    ]


def suggested_threshold(table: list[Threshold]) -> Threshold | None:
    reached = [each for each in table if each.scores and each.asked <= _WANTED_PRECISION]
    return reached[-1] if reached else None


def next_steps(run: FinishedRun, suggested: Threshold | None) -> list[Step]:
    steps, wrong = [], run.wrong_decisions
    if suggested and suggested.scores:
        coverage = Estimate.of(suggested.scores, "coverage")
        finding = f"At a precision of {suggested.asked:.0%}, it answers {coverage} of the texts"
        if missing := never_given(suggested.scores):
            finding += f", and never gives {len(missing):,} of the classes"
        steps.append(Step(finding, "confidence", f"predict --min-precision {suggested.asked}"))
    if sure := int((wrong["sure"] >= SURE).sum()):
        steps.append(Step(f"{sure:,} of its mistakes may be wrong labels", "doubts", "audit"))
    if weak := len(weak_classes(run)):
        finding = f"It is far weaker on {weak:,} of the classes, where more rows may help"
        steps.append(Step(finding, "classes", "suggest"))
    return steps


def confused_with(run: FinishedRun) -> dict[str, list[tuple[str, int]]]:
    """For each class, the two that are most often given in its place."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    wrong = run.answers[~run.answers["right"]]
    for label, answer in zip(wrong["label"], wrong["predicted"], strict=True):
        names = run.task.names(label)
        true, given = set(names), known_among(run.task.names(answer), names)
        for missed in true - given:
            counts[missed].update(sorted(given - true))
    return {name: others.most_common(2) for name, others in counts.items()}
