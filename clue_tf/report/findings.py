"""What a run's figures mean for its user: a verdict, next steps, thresholds and confusions."""

import shlex
from collections import Counter, defaultdict
from typing import NamedTuple

from clue_tf.confidence import PRECISIONS
from clue_tf.metrics.estimates import Estimate
from clue_tf.model_kinds import BASELINE
from clue_tf.runs.commands import audit_words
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
    if not suggested or suggested.asked < _WANTED_PRECISION:
        finding = f"No threshold is shown to reach a precision of {_WANTED_PRECISION:.0%}"
        steps.append(Step(finding, "confidence"))
    if suggested and suggested.scores:
        coverage = Estimate.of(suggested.scores, "coverage")
        finding = f"At a precision of {suggested.asked:.0%}, it answers {coverage} of the texts"
        if missing := never_given(suggested.scores):
            finding += f", and never gives {len(missing):,} of the classes"
        predict = _command(["predict", str(run.path), f"--min-precision={suggested.asked}"])
        steps.append(Step(finding, "confidence", f"echo 'a text' | {predict}"))
    if sure := int((wrong["sure"] >= SURE).sum()):
        finding = f"{sure:,} of its mistakes may be wrong labels"
        steps.append(Step(finding, "doubts", _command(audit_words(run.config))))
    if weak := len(weak_classes(run)):
        finding = f"It is far weaker on {weak:,} of the classes, where more rows may help"
        steps.append(Step(finding, "classes"))
    return steps


def _command(words: list[str] | None) -> str:
    return shlex.join(["clue-tf", *words]) if words else ""


def confused_with(run: FinishedRun) -> dict[str, list[tuple[str, int]]]:
    """For each class, the two that it is most often mixed up with, in either direction."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    wrong = run.answers[~run.answers["right"]]
    for label, answer in zip(wrong["label"], wrong["predicted"], strict=True):
        names = run.task.names(label)
        true, given = set(names), known_among(run.task.names(answer), names)
        for missed in true - given:
            for other in sorted(given - true):
                counts[missed][other] += 1
                counts[other][missed] += 1
    return {name: others.most_common(2) for name, others in counts.items()}
