"""Which rows make each step's batch, and the arrays a network takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tfidf import TfIdf

Batch = tuple[dict[str, NDArray[Any]], Integers]

_NARROWEST = 16


@dataclass(frozen=True)
class Batches:
    """One split, encoded. Without `tfidf` its batches hold tokens alone."""

    texts: Sequences
    labels: Integers
    tfidf: TfIdf | None
    batch_size: int
    max_length: int

    def __len__(self) -> int:
        """The batches in one pass."""
        return -(-len(self.texts) // self.batch_size)

    def in_order(self) -> Iterator[Batch]:
        for start in range(0, len(self.texts), self.batch_size):
            yield self._batch(np.arange(start, min(start + self.batch_size, len(self.texts))))

    def shuffled(self, seed: int, first_step: int = 0) -> Iterator[Batch]:
        """Yield full batches without end. Each depends only on the seed and its step."""
        first_epoch, skipped = divmod(first_step, len(self))
        for epoch in count(first_epoch):
            order = np.random.default_rng([seed, epoch]).permutation(len(self.texts))
            # The last batch is topped up from the first, so that every batch has one size.
            for rows in np.resize(order, (len(self), self.batch_size))[skipped:]:
                yield self._batch(rows)
            skipped = 0

    def _batch(self, rows: Integers) -> Batch:
        # Powers of two keep down the number of shapes that XLA has to compile.
        width = max(_NARROWEST, 1 << int(self.texts.lengths[rows].max() - 1).bit_length())
        inputs: dict[str, NDArray[Any]] = {}
        inputs["tokens"] = tokens = self.texts.padded(rows, min(width, self.max_length))
        if self.tfidf:
            inputs["tfidf_ids"], inputs["tfidf_weights"] = self.tfidf(tokens)
        return inputs, self.labels[rows]
