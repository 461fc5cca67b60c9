"""Two models on the same rows."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from clue_tf.comparison import paired_difference
from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.sources import Source
from clue_tf.errors import ClueError
from clue_tf.model_file.saved_model import SavedModel
from clue_tf.review.labelled_rows import ModelPath, rows_for, warn_if_trained_on
from clue_tf.runs.overlap import texts_trained_on
from clue_tf.runtime.answers import predicted
from clue_tf.runtime.classifier import Classifier, open_model
from clue_tf.tasks.out_of_scope import evaluated
from clue_tf.tasks.partial_label import known_among

log = logging.getLogger(__name__)


class Comparison(NamedTuple):
    """What `compare` returns. Scores are fractions, and intervals are at 95%.

    Attributes:
        measure: The kind of score: "accuracy", or "micro_f1" if a text can have several labels.
        score: The model's score.
        other_score: The other model's score.
        interval: The interval of `score` minus `other_score`. If it leaves out zero, the
            difference is more than chance.
        classes: A row for each class, the largest fall first. Its columns are `label`, `rows`,
            `f1`, `other_f1`, `change`, `f1_interval` and `other_f1_interval`.
        flipped: The rows on which the answers differ. Its columns are `id`, `text`, `label`,
            `predicted`, `other_predicted` and `outcome`, which is "worse", "changed" or "better".
        rows: How many rows were scored.
        score_interval: The interval of `score`.
        other_score_interval: The interval of `other_score`.
    """

    measure: str
    score: float
    other_score: float
    interval: tuple[float, float]
    classes: pd.DataFrame
    flipped: pd.DataFrame
    rows: int
    score_interval: tuple[float, float]
    other_score_interval: tuple[float, float]


def compare(model: ModelPath, against: ModelPath, source: Source, **reading: Any) -> Comparison:
    """Score two models on the same rows, as `clue-tf evaluate --against` does.

    Args:
        model: A `.clue` file or a run folder.
        against: The model to compare it with.
        source: Labelled rows, in any form that `train` takes. Of a data set, its test split.
        **reading: Settings for how to read `source`: `field`, `text_columns`, `label_column`,
            `id_column`, `label_separator`, `label_map`, `empty_is_unlabelled`, `header` and
            `encoding`. By default, it is read by the columns that the model was trained on.

    Returns:
        Both scores, the change for each class, and the rows on which the answers differ.

    Raises:
        ClueError: One model gives each text one label and the other several, or a file cannot
            be read.
    """
    saved, classifier = open_model(Path(model))
    other, other_classifier = open_model(Path(against))
    task = saved.task
    if task.is_exclusive != other.task.is_exclusive:
        raise ClueError(f"{model} is {task.name}, and {against} is {other.task.name}.")
    features = tuple(dict.fromkeys([*saved.features, *other.features]))
    of_both = replace(saved, columns=replace(saved.columns, features=features))
    rows = rows_for(of_both, source, {"id_column": ""} | reading)

    def scored(path: ModelPath, own: SavedModel, classifier: Classifier) -> tuple[Any, list[Any]]:
        if texts_trained_on(Path(path)) is None:
            log.info("No run folder says whether %s has trained on these rows.", path)
        warn_if_trained_on(path, rows, str(path))
        found = predicted(classifier, rows.texts)
        deciding = np.array([row.probabilities for row in found]), own.labels, own.confidence
        is_flagged = np.array([not row.in_scope for row in found])
        no_class = rows.columns.out_of_scope_label
        return evaluated(own.task, rows.labels, deciding, no_class, is_flagged)

    ours, our_answers = scored(model, saved, classifier)
    theirs, their_answers = scored(against, other, other_classifier)
    names = (map(task.names, each) for each in (rows.labels, our_answers, their_answers))
    _, low, high = paired_difference(*names)
    return Comparison(
        measure=task.measure,
        score=ours[task.measure],
        other_score=theirs[task.measure],
        interval=(low, high),
        classes=_classes(ours["classes"], theirs["classes"]),
        flipped=_flipped(rows, our_answers, their_answers),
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
            # A class that is only in the truth, or only in an answer, is one mistake.
            gain = len(true ^ other) - len(true ^ given)
            found.append((*row, "better" if gain > 0 else "worse" if gain < 0 else "changed"))
    columns = ["id", "text", "label", "predicted", "other_predicted", "outcome"]
    table = pd.DataFrame(found, columns=columns)
    return table.sort_values("outcome", ascending=False, kind="stable", ignore_index=True)
