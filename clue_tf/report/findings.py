"""What a run's figures mean for its user: a verdict, next steps, thresholds and confusions."""

from collections import Counter, defaultdict
from typing import NamedTuple

from clue_tf.comparison import is_beyond_chance
from clue_tf.confidence import PRECISIONS
from clue_tf.metrics import MEASURES
from clue_tf.model_kinds import BASELINE
from clue_tf.runs.finished import FinishedRun
from clue_tf.tasks.partial_label import known_among

SURE = 0.8  # from which a mistake is listed as a likely wrong label
_WANTED_PRECISION = 0.95
_WEAKER_BY = 0.15  # than the macro F1


class Threshold(NamedTuple):
    asked: float
    threshold: float
    precision: float | None  # on the report's rows
    coverage: float


class Step(NamedTuple):
    finding: str
    section: str
    command: str = ""


def verdict(run: FinishedRun) -> str:
    if not (baseline := run.metrics.get("baseline")):
        return "" if run.config["model"] == BASELINE else "This run skipped the linear baseline."
    measure = run.task.measure
    if not (lead := 100 * (run.score(measure) - baseline[f"{run.split}_{measure}"])):
        return f"This model ties with {BASELINE}."
    winner, loser = ("This model", BASELINE) if lead > 0 else (BASELINE, "this model")
    found = f"{winner} beats {loser} by {abs(lead):.2f} points of {MEASURES[measure]}"
    if not (interval := run.metrics.get("lead_interval")):  # the first release did not record it
        return f"{found}. The run does not say whether that is more than chance."
    low, high = sorted(100 * end * lead / abs(lead) for end in interval)
    chance = "is more than chance" if is_beyond_chance(low, high) else "may be chance"
    return f"{found}, which {chance} (95% interval {low:.2f} to {high:.2f})."


def thresholds(run: FinishedRun) -> list[Threshold]:
    """Those of `--min-precision`, and what each gives on the report's rows."""
    found, decisions = [], run.decisions
    if "in_scope" in run.answers:  # which a record has only if it is false
        decisions = decisions[run.answers["in_scope"].isna().to_numpy()[decisions["place"]]]
    for asked, threshold in zip(PRECISIONS, run.opened[0].confidence.thresholds, strict=False):
        given = decisions[decisions["probability"] >= threshold]
        precision = float(given["has"].mean()) if len(given) else None
        found.append(
            Threshold(asked, threshold, precision, given["place"].nunique() / len(run.answers))
        )
    return found


def next_steps(run: FinishedRun, table: list[Threshold]) -> list[Step]:
    steps, wrong = [], run.decisions[~run.decisions["right"]]
    if reached := [each for each in table if each.asked <= _WANTED_PRECISION]:
        asked, coverage = reached[-1].asked, reached[-1].coverage
        finding = f"At a precision of {asked:.0%}, it answers {coverage:.0%} of the texts"
        steps.append(Step(finding, "confidence", f"predict --min-precision {asked}"))
    if sure := int((wrong["sure"] >= SURE).sum()):
        steps.append(Step(f"{sure:,} of its mistakes may be wrong labels", "doubts", "audit"))
    lowest = run.score("macro_f1") - _WEAKER_BY
    if weak := sum(
        each["f1"] < lowest and each["rows"] > 0 for each in run.score("classes").values()
    ):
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
