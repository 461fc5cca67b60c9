"""From the holdout: the probability from which each label is given."""

import numpy as np

from clue_tf.tasks.label_targets import LabelTargets
from clue_tf.tasks.task import Array

_FEWEST_ROWS = 10  # with a label, for it to get a threshold of its own
_GRID = np.arange(2, 99) / 100


def highest(scores: Array, targets: LabelTargets, count: int) -> tuple[Array, ...]:
    """The rows and the columns of the `count` known cells with the highest scores, in no order."""
    if targets.known is not None:
        count = min(count, int(targets.known.mask.sum()))
    scores = targets.where_known(scores, otherwise=-np.inf)
    start = max(scores.size - count, 0)
    return np.unravel_index(np.argpartition(scores, start, axis=None)[start:], scores.shape)


def best_f1(measure: str, scores: Array, targets: LabelTargets) -> float:
    """With the one threshold that suits these scores best."""
    candidates = np.quantile(scores[highest(scores, targets, 3 * targets.has.nnz + 1)], _GRID)
    return float(_f1(measure, *_counts(scores, targets, candidates)).max())


def chosen(measure: str, probabilities: Array, targets: LabelTargets) -> tuple[float, ...]:
    hits, sizes, rows = _counts(probabilities, targets, _GRID)
    common = _peak(_f1(measure, hits, sizes, rows))
    places = np.full(len(rows), common)
    for label in np.flatnonzero(rows >= _FEWEST_ROWS):
        own = _peak(2 * hits[:, label] / sizes[:, label])
        places[label] = round((own + common) / 2)
    return tuple(_GRID[places].tolist())


def _counts(scores: Array, targets: LabelTargets, candidates: Array) -> tuple[Array, Array, Array]:
    """For each candidate and label: the hits, and the answers plus its rows. Then those rows."""

    def reaching(cells: tuple[Array, ...]) -> Array:
        counts = np.zeros((len(candidates) + 1, scores.shape[1]))
        np.add.at(counts, (np.searchsorted(candidates, scores[cells], "right"), cells[1]), 1)
        return counts[::-1].cumsum(axis=0)[::-1][1:]

    rows = targets.has.sum(axis=0)
    may_be_given = targets.where_known(scores >= candidates[0], otherwise=False)
    return reaching(targets.has.nonzero()), reaching(np.nonzero(may_be_given)) + rows, rows


def _f1(measure: str, hits: Array, sizes: Array, rows: Array) -> Array:
    if measure == "macro_f1":
        return (2 * hits / sizes.clip(min=1)).sum(axis=1) / max(np.count_nonzero(rows), 1)
    return 2 * hits.sum(axis=1) / sizes.sum(axis=1).clip(min=1)


def _peak(f1: Array) -> int:
    """Of the smoothed curve, since a narrow one is chance. A tie goes to the nearest to a half."""
    from scipy.ndimage import gaussian_filter1d

    return int(np.argmax(gaussian_filter1d(f1, 6, mode="nearest") - 1e-6 * np.abs(_GRID - 0.5)))
