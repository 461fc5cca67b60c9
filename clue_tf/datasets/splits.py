"""Stratified splits that keep the repeats of a text on one side."""

import numpy as np

from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError
from clue_tf.text.sequences import Integers


def split_rows(
    rows: Rows,
    fraction: float,
    seed: int,
    *,
    by_hash: bool = False,
    allowed: np.ndarray | None = None,
) -> tuple[Integers, Integers]:
    """Return the row numbers that stay, and those set aside: `fraction` of each class.

    Every class keeps a row. Texts that differ only in case or spacing are repeats. `by_hash` sets
    aside the texts with the lowest hashes, which other rows and their order hardly affect. If only
    some rows are `allowed` to be set aside, at most half of those are.
    """
    labels = rows.strata()
    texts = digests(rows.texts, seed + 1) if by_hash else rows.digests
    shuffled = np.random.default_rng(seed).permutation(len(rows))
    order = np.lexsort((labels, ~texts)) if by_hash else shuffled
    totals = np.bincount(labels)
    rooms = np.rint(fraction * totals).clip(min=1).astype(int)  # the rows to set aside, by class
    if allowed is not None:
        # A class keeps its first row, so the rows that must stay anyway come first.
        order = order[np.argsort(allowed[order], kind="stable")]
        halves = np.bincount(labels[allowed], minlength=len(totals)) // 2
        rooms = np.minimum(rooms, halves) if halves.any() else rooms
    labels, texts = labels[order], texts[order]
    # A group is a text with its repeats. It is `free` if it may be set aside.
    _, first_row, group_of_row, sizes = np.unique(
        texts, return_index=True, return_inverse=True, return_counts=True
    )
    free = np.ones(len(sizes), bool) if allowed is None else allowed[order[first_row]]
    free[group_of_row[_first_of_each_class(rows, order)]] = False
    groups = np.flatnonzero(free)
    if not by_hash:  # a fresh order, since that of `first_row` favours texts with many repeats
        groups = np.random.default_rng([seed, 1]).permutation(groups)

    aside = np.zeros(len(sizes), bool)
    class_of_group = labels[first_row[groups]]
    for label in np.flatnonzero(rooms):
        room, candidates = int(rooms[label]), groups[class_of_group == label]
        for group in candidates:
            if sizes[group] <= room:
                aside[group] = True
                room -= sizes[group]
                if not room:
                    break
        if len(candidates) and not aside[candidates].any():  # every text is repeated too often
            aside[candidates[sizes[candidates].argmin()]] = True
    if not aside.any():
        raise ClueError(
            "Too few rows to set any aside for evaluation: some class needs two different texts."
        )
    return np.sort(order[~aside[group_of_row]]), np.sort(order[aside[group_of_row]])


def _first_of_each_class(rows: Rows, order: Integers) -> Integers:
    """The places in `order` at which a class first occurs."""
    classes = rows.distinct_labels()
    by_class = rows.task.indicators(rows.targets(classes)[order], len(classes)).tocsc()
    return by_class.indices[by_class.indptr[:-1]]


def resplit_80_20(train: Rows, test: Rows | None, *, by_hash: bool) -> tuple[Rows, Rows]:
    """Pool the rows and set a fifth aside for testing, the same fifth whatever the run's seed.

    `by_hash` also makes it the same whatever the rows' order, which differs between copies.
    """
    pooled = train + test if test else train
    kept, aside = split_rows(pooled, 0.2, seed=0, by_hash=by_hash)
    return pooled.take(kept), pooled.take(aside)


def sample_rows(rows: Rows, most: int, seed: int) -> Integers:
    """Draw at most `most` row numbers, keeping the classes' shares and, if it fits, each class."""
    order = np.random.default_rng(seed).permutation(len(rows))
    labels = rows.strata()[order]
    depth_in_class = np.empty(len(rows))
    for label, total in enumerate(np.bincount(labels)):
        depth_in_class[labels == label] = np.arange(total) / total
    return np.sort(order[np.argsort(depth_in_class, kind="stable")[:most]])
