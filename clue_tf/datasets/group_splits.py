"""Splits that keep each customer or thread on one side, or that set the newest rows aside."""

import numpy as np
from scipy.sparse import coo_array

from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.digests import digests
from clue_tf.errors import ClueError, listing
from clue_tf.text.sequences import Integers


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
