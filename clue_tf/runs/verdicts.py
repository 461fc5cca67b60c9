"""What the summary, the report and `info` say of a run's scores."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clue_tf.comparison import is_beyond_chance
from clue_tf.errors import ClueError
from clue_tf.files import read_json
from clue_tf.metrics import MEASURES
from clue_tf.metrics.estimates import Estimate
from clue_tf.model_file.saved_model import MODEL_FILE
from clue_tf.model_kinds import BASELINE

if TYPE_CHECKING:
    from clue_tf.runs.finished import FinishedRun

_WEAKER_BY = 0.15  # A class counts as weak if its F1 is this far below the macro F1.


def verdict(lead: Estimate, other: str, measure: str) -> str:
    """A sentence on whether this model or the `other` is better, given this one's `lead`."""
    if abs(lead.value) < 1e-9:
        return f"This model ties with {other}."
    ahead, behind = "This model", other
    if lead.value < 0:
        ahead, behind = other.replace("the ", "The ", 1), "this model"
        lead = Estimate(-lead.value, -lead.high, -lead.low, lead.is_rough)
    unit = "point" if lead.points() == "1" else "points"
    gap = f"{lead.points()} {unit} of {MEASURES[measure]}"
    if is_beyond_chance(lead.low, lead.high):
        finding = f"{ahead} wins by {gap} over {behind}, which is more than chance"
    else:
        finding = f"{ahead} is {gap} ahead of {behind}, which may be chance"
    return f"{finding} ({lead.interval()})."


def lead_over_baseline(run: "FinishedRun", measure: str) -> Estimate:
    """The run's score minus that of the baseline, which the run must have fitted."""
    lead = Estimate.of(run.scores, measure).less(Estimate.of(run.baseline_scores, measure))
    # Training compares the two row by row, which gives a narrower interval, but only in one score.
    paired = run.metrics.get("lead_interval")
    if paired and measure == run.task.measure:
        return Estimate(lead.value, *paired)
    return lead


def against_baseline(run: "FinishedRun", measure: str) -> str:
    return verdict(lead_over_baseline(run, measure), BASELINE, measure)


def weak_classes(run: "FinishedRun") -> list[str]:
    """The classes on which the model does far worse than on average, the weakest first."""
    f1 = {name: each["f1"] for name, each in run.scores["classes"].items() if each["rows"]}
    weak = [name for name in f1 if f1[name] < run.scores["macro_f1"] - _WEAKER_BY]
    return sorted(weak, key=lambda name: f1[name])


def cross_validated(run: "FinishedRun") -> str:
    """A sentence on the scores from cross-validation, which only a run with few rows has."""
    if not (scores := run.metrics.get("cross_validated")):
        return ""
    measure = run.task.measure
    return (
        f"Cross-validated {MEASURES[measure]} {Estimate.of(scores, measure).in_full()}, macro F1 "
        f"{Estimate.of(scores, 'macro_f1')}, on all {scores['rows']:,} labelled rows."
    )


def chosen_by_search(run: "FinishedRun") -> str:
    """A caution that the holdout chose the run's settings. Empty unless it won a search."""
    if len(run.trial_scores) < 2:
        return ""
    rows, measure = run.metrics["holdout_rows"], run.config["select_by"]
    best = run.trial_scores[0]
    close = sum(each.value >= best.low for each in run.trial_scores[1:])
    return (
        f"These settings were chosen on the {rows:,} holdout rows, as the best of "
        f"{len(run.trial_scores):,} trials, so scores on those rows flatter them. Their trial had "
        f"a holdout {MEASURES[measure]} of {best.in_full()}, and {close:,} of the other trials "
        "scored within that interval."
    )


def training_facts(file: Path, measure: str) -> dict[str, str]:
    """The date, rows and scores of training. Empty unless `file` is a finished run's model."""
    with suppress(ClueError, OSError, LookupError, TypeError, ValueError):
        metrics, config = (read_json(file.with_name(n)) for n in ("metrics.json", "config.json"))
        if file.name != MODEL_FILE or metrics["model_bytes"] != file.stat().st_size:
            return {}
        # The first release did not record the date.
        written = datetime.fromtimestamp(file.with_name("metrics.json").stat().st_mtime, UTC)
        date = metrics.get("finished", written.date())
        splits = ["train", *(x for x in ("holdout", "test") if metrics.get(f"{x}_rows"))]
        facts = {
            "trained": f"on {date}, by clue_tf {config['versions']['clue_tf']}",
            "rows": ", ".join(f"{metrics[f'{split}_rows']:,} {split}" for split in splits),
        }
        for split in splits[1:]:
            facts[f"{split} scores"] = _described(metrics, f"{split}_", measure)
        if file.with_name("search.json").exists():
            facts["holdout scores"] += ", which also chose the settings in a search"
        if "cross_validated" in metrics:
            facts["cross-validated scores"] = _described(metrics["cross_validated"], "", measure)
        return facts
    return {}


def _described(metrics: dict[str, Any], prefix: str, measure: str) -> str:
    rows = metrics[f"{prefix}rows"]
    first = Estimate.of(metrics, prefix + measure, rows)
    macro_f1 = Estimate.of(metrics, f"{prefix}macro_f1", rows)
    return f"{MEASURES[measure]} {first.in_full()}, macro F1 {macro_f1}, on {rows:,} rows"
