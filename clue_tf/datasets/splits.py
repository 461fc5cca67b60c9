"""Stratified splits that keep the repeats of a text on one side."""

from hashlib import blake2b

import numpy as np

from clue_tf.datasets.corpus import Rows
from clue_tf.errors import ClueError
from clue_tf.text.sequences import Integers
from clue_tf.text.tokenizer import normalise


def split_rows(rows: Rows, fraction: float, seed: int) -> tuple[Integers, Integers]:
    """Return the row numbers that stay, and those set aside: `fraction` of each class.

    Every class keeps a row. Texts that differ only in case or spacing are repeats.
    """
    order = np.random.default_rng(seed).permutation(len(rows))
    labels = rows.strata()[order]
    texts = digests(rows.texts)[order]
    _, first_row, group_of_row, sizes = np.unique(
        texts, return_index=True, return_inverse=True, return_counts=True
    )
    free = np.ones(len(sizes), bool)
    free[group_of_row[np.unique(labels, return_index=True)[1]]] = False
    # A fresh order: that of `first_row` would favour texts with many repeats.
    groups = np.random.default_rng([seed, 1]).permutation(np.flatnonzero(free))

    aside = np.zeros(len(sizes), bool)
    class_of_group = labels[first_row[groups]]
    for label, total in enumerate(np.bincount(labels)):
        room = max(1, round(fraction * total))
        candidates = groups[class_of_group == label]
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


def resplit_80_20(train: Rows, test: Rows | None) -> tuple[Rows, Rows]:
    """Pool the rows and set a fifth aside for testing, the same fifth whatever the run's seed."""
    pooled = train + test if test else train
    kept, aside = split_rows(pooled, 0.2, seed=0)
    return pooled.take(kept), pooled.take(aside)


def sample_rows(rows: Rows, most: int, seed: int) -> Integers:
    """Draw at most `most` row numbers, keeping the classes' shares and, if it fits, each class."""
    order = np.random.default_rng(seed).permutation(len(rows))
    labels = rows.strata()[order]
    depth_in_class = np.empty(len(rows))
    for label, total in enumerate(np.bincount(labels)):
        depth_in_class[labels == label] = np.arange(total) / total
    return np.sort(order[np.argsort(depth_in_class, kind="stable")[:most]])


def digests(texts: list[str]) -> Integers:
    return np.fromiter(map(_digest, texts), np.uint64, len(texts))


def _digest(text: str) -> int:
    canonical = " ".join(normalise(text).split())
    return int.from_bytes(blake2b(canonical.encode(errors="replace"), digest_size=8).digest())
