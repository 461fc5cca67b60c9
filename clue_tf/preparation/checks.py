"""The flaws of the data that a user should know of."""

import logging
from collections import defaultdict

import numpy as np

from clue_tf.datasets.corpus import Rows
from clue_tf.errors import listing
from clue_tf.metrics import spelling_of
from clue_tf.tasks import Label

log = logging.getLogger(__name__)


def warn_of_labels(rows: Rows, *, expects_repeats: bool) -> None:
    counts, spellings = rows.task.class_counts(rows.labels), defaultdict(list)
    for label in counts:
        spellings[spelling_of(label)].append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        log.warning(
            "These labels seem to be spellings of the same, and stay apart: %s. To merge them, add "
            "--label-map OLD=NEW.",
            listing(alike),
        )
    if expects_repeats and (single := [label for label, count in counts.items() if count == 1]):
        log.warning("Only one row has each of these labels: %s.", listing(single))


def data_counts(train: Rows, holdout: Rows, test: Rows | None, cut: int) -> dict[str, int]:
    """The counts of flaws for metrics.json. Texts that differ in case or spacing count as one."""
    rows = train + holdout
    texts, numbers = np.unique(np.r_[train.digests, holdout.digests], return_inverse=True)
    number_of = {label: number for number, label in enumerate(set(rows.labels))}
    # Each distinct pair of a text and a label, as one integer, which is quick to sort.
    pairs = np.unique(numbers << 32 | [number_of[label] for label in rows.labels])
    differing: defaultdict[int, list[Label]] = defaultdict(list)
    for row in np.flatnonzero(np.bincount(pairs >> 32)[numbers] > 1):
        differing[numbers[row]].append(rows.labels[row])
    return {
        "repeated_rows": len(rows) - len(texts),
        "texts_with_conflicting_labels": sum(map(rows.task.disagree, differing.values())),
        "test_rows_also_in_training": int(np.isin(test.digests, texts).sum()) if test else 0,
        "training_rows_cut": cut,
        "unlabelled_rows": len(rows.unlabelled),
    }
