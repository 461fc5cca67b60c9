"""Scores for training rows, each from a model that was fitted without it."""

from collections.abc import Callable, Sequence

import numpy as np

from clue_tf.datasets.digests import digests
from clue_tf.datasets.splits import first_of_each_class
from clue_tf.preparation.examples import Examples
from clue_tf.text.sequences import Floats, Integers

_FOLDS = 5


def out_of_fold(
    examples: Examples, scores: Callable[[Integers, Integers], Sequence[Floats]], seed: int
) -> list[np.ndarray]:
    """The rows that were scored, then each kind of score that `scores(fitted, scored)` gives.

    Repeats of a text share a fold. One text of each class is never scored, so that every fit knows
    every class.
    """
    texts, strata = digests(examples.rows.texts, seed + 1), examples.rows.strata()
    order = np.lexsort((texts, strata))
    _, first, text_of_row = np.unique(texts[order], return_index=True, return_inverse=True)
    folds = (np.argsort(np.argsort(first)) % _FOLDS)[text_of_row]
    folds[np.isin(text_of_row, text_of_row[first_of_each_class(examples.rows, order)])] = -1
    parts = [
        (order[folds == fold], *scores(order[folds != fold], order[folds == fold]))
        for fold in np.unique(folds[folds >= 0])
    ]
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
