"""Two models on the same rows."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from clue_tf.comparison import paired_difference
from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.review.labelled_rows import ModelPath, rows_for, warn_if_trained_on
from clue_tf.runs.overlap import texts_trained_on
from clue_tf.runtime.classifier import open_model
from clue_tf.tasks.partial_label import known_among

log = logging.getLogger(__name__)


class Comparison(NamedTuple):
    """What `compare` returns. Scores are fractions."""

    measure: str  # "accuracy" or "micro_f1"
    score: float
    other_score: float
    interval: tuple[float, float]  # 95%, of `score` less `other_score`
    # label, rows, f1, other_f1, change, f1_interval and other_f1_interval; the largest fall first
    classes: pd.DataFrame
    flipped: pd.DataFrame  # id, text, label, predicted, other_predicted and outcome
    rows: int
    score_interval: tuple[float, float]
    other_score_interval: tuple[float, float]


def compare(model: ModelPath, against: ModelPath, source: Source, **reading: Any) -> Comparison:
    """Do what `clue-tf evaluate --against` does. `reading` are settings such as `id_column`."""
    (saved, classifier), (other, other_classifier) = map(open_model, map(Path, (model, against)))
    if (task := saved.task) is not other.task:
        raise ClueError(f"{model} is {task.name}, and {against} is {other.task.name}.")
    rows, scores, answers = rows_for(saved, source, {"id_column": ""} | reading), [], []
    for path, own, each in ((model, saved, classifier), (against, other, other_classifier)):
        if texts_trained_on(Path(path)) is None:
            log.info("No run folder says whether %s has trained on these rows.", path)
        warn_if_trained_on(path, rows, str(path))
        deciding = each.predict_proba(rows.texts), own.labels, own.confidence
        scores.append(dict[str, Any](task.evaluate(rows.labels, *deciding)))
        answers.append(task.answers(*deciding))
    _, low, high = paired_difference(*(map(task.names, each) for each in (rows.labels, *answers)))
    ours, theirs = scores
    return Comparison(
        measure=task.measure,
        score=ours[task.measure],
        other_score=theirs[task.measure],
        interval=(low, high),
        classes=_classes(ours["classes"], theirs["classes"]),
        flipped=_flipped(rows, *answers),
        rows=ours["rows"],
        score_interval=tuple(ours[f"{task.measure}_interval"]),
        other_score_interval=tuple(theirs[f"{task.measure}_interval"]),
    )


def _classes(ours: dict[str, Any], theirs: dict[str, Any]) -> pd.DataFrame:
    found = []
    for name, own in ours.items():
        if own["rows"]:
            other = theirs[name]
            scores = own["f1"], other["f1"], own["f1"] - other["f1"]
            found.append((name, own["rows"], *scores, own["f1_interval"], other["f1_interval"]))
    columns = ["label", "rows", "f1", "other_f1", "change", "f1_interval", "other_f1_interval"]
    table = pd.DataFrame(found, columns=columns)
    return table.sort_values("change", kind="stable", ignore_index=True)


def _flipped(rows: Rows, ours: list[Any], theirs: list[Any]) -> pd.DataFrame:
    found, names = [], rows.task.names
    for row in zip(rows.extras["id"], rows.texts, rows.labels, ours, theirs, strict=True):
        true, given, other = (known_among(names(each), names(row[2])) for each in row[2:])
        if given != other:
            gain = len(true ^ other) - len(true ^ given)
            found.append((*row, "better" if gain > 0 else "worse" if gain < 0 else "changed"))
    columns = ["id", "text", "label", "predicted", "other_predicted", "outcome"]
    table = pd.DataFrame(found, columns=columns)
    return table.sort_values("outcome", ascending=False, kind="stable", ignore_index=True)
