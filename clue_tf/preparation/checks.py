"""What a user should know about the data."""

import logging
from collections import defaultdict

import numpy as np

from clue_tf.datasets.corpus import Rows
from clue_tf.datasets.splits import digests
from clue_tf.errors import listing
from clue_tf.text.tokenizer import normalise

log = logging.getLogger(__name__)


def warn_of_labels(rows: Rows) -> None:
    counts, spellings = rows.task.class_counts(rows.labels), defaultdict(list)
    for label in counts:
        spellings[" ".join(normalise(label).split()).rstrip(".")].append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        log.warning(
            "These labels differ only in case, spacing or a full stop, and stay apart: %s.",
            listing(alike),
        )
    if single := [label for label, count in counts.items() if count == 1]:
        log.warning("Only one row has each of these labels: %s.", listing(single))


def data_counts(rows: Rows, test: Rows | None, cut: int) -> dict[str, int]:
    """Texts that differ only in case or spacing count as the same."""
    texts, numbers = np.unique(digests(rows.texts), return_inverse=True)
    number_of = {label: number for number, label in enumerate(set(rows.labels))}
    pairs = np.unique(numbers << 32 | [number_of[label] for label in rows.labels])
    return {
        "repeated_rows": len(rows) - len(texts),
        "texts_with_conflicting_labels": int(np.sum(np.bincount(pairs >> 32) > 1)),
        "test_rows_also_in_training": int(np.isin(digests(test.texts), texts).sum()) if test else 0,
        "training_rows_cut": cut,
        "unlabelled_rows": len(rows.unlabelled),
    }
