"""Splits that keep the repeats of a text, or the rows of a group, on one side."""

import numpy as np
from scipy.sparse import coo_array

from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError, listing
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


def group_hashes(rows: Rows, seed: int) -> np.ndarray:
    """The hash of each row's group. A row without a group forms one with its text's repeats."""
    of_texts = digests(rows.texts, seed + 1)
    if not (names := rows.extras.get("group")):
        return of_texts
    return np.where(np.array(names) == "", of_texts, digests(names, seed + 1))


def split_groups(
    rows: Rows, fraction: float, seed: int, allowed: np.ndarray | None = None
) -> tuple[Integers, Integers]:
    """Return the row numbers that stay, and about `fraction` that are set aside.

    Every class keeps a row. The groups with the lowest hashes go first or, with dates, those that
    began last. If only some rows are `allowed` to be set aside, about half of those may go, and
    only in groups whose rows are all allowed.
    """
    hashes = group_hashes(rows, seed)
    groups = np.unique(hashes, return_inverse=True)[1]
    keys = _times(rows.extras["date"]) if "date" in rows.extras else ~hashes
    least_key = np.full(groups.max() + 1, keys.max(), keys.dtype)
    np.minimum.at(least_key, groups, keys)
    order = np.argsort(least_key, kind="stable")[::-1]

    classes = rows.distinct_labels()
    members = coo_array((np.ones(len(rows)), (groups, np.arange(len(rows))))).tocsr()
    counts = members @ rows.task.indicators(rows.targets(classes), len(classes))  # group × class
    left, sizes = counts.sum(axis=0), np.bincount(groups)
    wanted = max(fraction * len(rows), 1)
    if allowed is not None:
        order = order[np.bincount(groups, allowed)[order] == sizes[order]]
        wanted = min(wanted, sizes[order].sum() / 2)
    aside, total = np.zeros(len(sizes), bool), 0
    most = max(2 * wanted, sizes[order].min(initial=len(rows)))  # the smallest group always fits
    for group in order:
        own = slice(*counts.indptr[group : group + 2])
        its_classes, its_counts = counts.indices[own], counts.data[own]
        if total + sizes[group] <= most and all(left[its_classes] > its_counts):
            aside[group] = True
            total += sizes[group]
            left[its_classes] -= its_counts
            if total >= wanted:
                break
    stays = ~aside[groups]
    if stays.all():
        raise ClueError(
            "No group can be set aside for evaluation: each is too large, or alone has some class"
            + (", or has rows that the earlier model trained on." if allowed is not None else ".")
        )
    return np.flatnonzero(stays), np.flatnonzero(~stays)


def _times(cells: list[str]) -> np.ndarray:
    """Dates as numbers. The year must come first, or day and month would have to be guessed."""
    import pandas as pd  # slow to import, and most runs have no dates

    column = pd.Series(cells)
    if (numbers := pd.to_numeric(column, errors="coerce")).notna().all():
        return numbers.to_numpy()
    times = pd.to_datetime(column, errors="coerce", format="ISO8601", utc=True)
    if times.isna().any():
        raise ClueError(
            f"The date {listing(column[times.isna()][:1])} is not written as 2026-12-31, with or "
            "without a time, nor are all dates plain numbers."
        )
    return times.astype("int64").to_numpy()
