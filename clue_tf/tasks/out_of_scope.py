"""Scoring rows of which some have no class. Those are right if the model flags them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clue_tf.confidence import Confidence
from clue_tf.metrics import Scores, score
from clue_tf.tasks.task import Array, Label, Names, Task


def evaluated(
    task: Task,
    labels: Sequence[Label],
    deciding: tuple[Array, Names, Confidence],
    no_class: str | None,
    is_flagged: Array,
) -> tuple[Scores, list[Label]]:
    """The scores and the answers. If some rows have the label `no_class`, so has each flagged one.

    `deciding` has the probabilities, the classes and the confidence.
    """
    answers = task.answers(*deciding)
    if no_class is None or no_class not in labels:
        return task.evaluate(labels, *deciding), answers
    probabilities, classes, confidence = deciding
    answers = [no_class if flag else each for each, flag in zip(answers, is_flagged, strict=True)]
    _, sureness = task.decide(probabilities, confidence)
    sureness = np.where(is_flagged, 1 - sureness, sureness)
    scores: Any = score(labels, answers, sureness, [*classes, no_class])
    scores["out_of_scope"] = scores["classes"][no_class]
    # The calibration error, and any scores of the task's own, are about the rows that have a class.
    if rows := [row for row, label in enumerate(labels) if label != no_class]:
        own: Any = task.evaluate(
            [labels[x] for x in rows], probabilities[rows], classes, confidence
        )
        scores = own | {key: x for key, x in scores.items() if not key.startswith("calibration")}
    return scores, answers
