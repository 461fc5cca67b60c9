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
    classes: pd.DataFrame  # label, rows, f1, other_f1 and change; the largest fall first
    flipped: pd.DataFrame  # id, text, label, predicted, other_predicted and outcome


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
    first, second = (each[task.measure] for each in scores)
    classes = _classes(*(each["classes"] for each in scores))
    return Comparison(task.measure, first, second, (low, high), classes, _flipped(rows, *answers))


def _classes(ours: dict[str, Any], theirs: dict[str, Any]) -> pd.DataFrame:
    table = pd.DataFrame(
        [
            (name, own["rows"], own["f1"], theirs[name]["f1"])
            for name, own in ours.items()
            if own["rows"]
        ],
        columns=["label", "rows", "f1", "other_f1"],
    )
    table["change"] = table["f1"] - table["other_f1"]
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
