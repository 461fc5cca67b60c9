"""Rows to learn from or to score on."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from clue_tf.datasets.corpus import Rows
from clue_tf.tasks import Targets
from clue_tf.tasks.label_targets import KnownCells
from clue_tf.tasks.partial_label import PartialLabel
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

# A soft target is replaced by the labels at these quantiles of its distribution.
_QUANTILES = (1 / 6, 3 / 6, 5 / 6)


@dataclass(frozen=True)
class Examples:
    """Labelled rows and their tokens."""

    rows: Rows
    tokens: Tokens
    classes: list[str]
    balanced: bool = False  # whether each class gets the same total weight
    soft_targets: csr_array | None = None  # probabilities, which stand in for the labels

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: Self) -> Self:
        both = replace(self, rows=self.rows + other.rows, tokens=self.tokens + other.tokens)
        if self.soft_targets is None and other.soft_targets is None:
            return both
        return replace(both, soft_targets=vstack([self.indicators, other.indicators], "csr"))

    def take(self, numbers: Integers) -> Self:
        rows, tokens = self.rows.take(numbers), self.tokens.take(numbers)
        soft_targets = None if self.soft_targets is None else self.soft_targets[numbers]
        return replace(self, rows=rows, tokens=tokens, soft_targets=soft_targets)

    def hardened(self) -> Self:
        """For a learner without soft targets: each text, once with each of its likely labels."""
        if self.soft_targets is None:
            return self
        rows = self.rows
        drawn = [rows.task.quantile(self.soft_targets, share, self.classes) for share in _QUANTILES]
        times = Counter(pair for labels in drawn for pair in enumerate(labels))
        copies = replace(self, soft_targets=None).take(np.array([row for row, _ in times]))
        weights = np.multiply(copies.rows.weights or 1, [*times.values()]) / len(_QUANTILES)
        # A partial label is the user's and never a teacher's, and its unknown classes stay so.
        labels = [
            own if isinstance(own, PartialLabel) else label
            for own, (_, label) in zip(copies.rows.labels, times, strict=True)
        ]
        return replace(copies, rows=replace(copies.rows, labels=labels, weights=weights.tolist()))

    @cached_property
    def targets(self) -> Targets:
        return self.rows.targets(self.classes)

    @cached_property
    def indicators(self) -> csr_array:
        if self.soft_targets is not None:
            return self.soft_targets
        return self.rows.task.indicators(self.targets, len(self.classes))

    @property
    def known(self) -> KnownCells | None:
        """Which cells of `indicators` count in a loss. None if all do."""
        return self.rows.task.known_cells(self.targets)

    @cached_property
    def weights(self) -> Floats | None:
        """How much each row counts in training, with a mean of 1. None if all count alike."""
        if self.rows.weights is None and not self.balanced:
            return None
        weights = np.array(self.rows.weights or [1] * len(self), float)
        if self.balanced:
            strata = self.rows.task.strata(self.targets)
            weights /= np.bincount(strata, weights)[strata]
        return (weights / weights.mean()).astype(np.float32)
