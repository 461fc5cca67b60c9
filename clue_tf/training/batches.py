"""Which rows make each step's batch, and the arrays a network takes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tfidf import TfIdf

Batch = tuple[Any, ...]  # inputs, labels and, if the rows have any, weights

_NARROWEST = 16


@dataclass(frozen=True)
class Batches:
    """One split, encoded. Without `tfidf` its batches hold tokens alone."""

    texts: Sequences
    labels: Integers
    tfidf: TfIdf | None
    batch_size: int
    max_length: int
    weights: NDArray[np.float32] | None = None
    heads: Sequences | None = None  # of a dependency parse

    def __len__(self) -> int:
        """The batches in one pass."""
        return -(-len(self.texts) // self.batch_size)

    def in_order(self, index: int) -> Batch:
        start = index * self.batch_size
        return self._batch(np.arange(start, min(start + self.batch_size, len(self.texts))))

    def shuffled(self, seed: int, step: int, shard: int = 0, shards: int = 1) -> Batch:
        """The training batch of a step, or one shard of it. It depends on nothing else."""
        epoch, index = divmod(step, len(self))
        places = index * self.batch_size + np.arange(shard, self.batch_size, shards)
        # The last batch is topped up from the first, so that every batch has one size.
        return self._batch(_order(seed, epoch, len(self.texts)).take(places, mode="wrap"))

    def _batch(self, rows: Integers) -> Batch:
        # Powers of two keep down the number of shapes that XLA has to compile.
        width = max(_NARROWEST, 1 << int(self.texts.lengths[rows].max() - 1).bit_length())
        inputs: dict[str, NDArray[Any]] = {}
        inputs["tokens"] = tokens = self.texts.padded(rows, min(width, self.max_length))
        if self.heads:
            inputs["heads"] = self.heads.padded(rows, tokens.shape[1])
        if self.tfidf:
            inputs["tfidf_ids"], inputs["tfidf_weights"] = self.tfidf(tokens)
        return inputs, self.labels[rows], *(() if self.weights is None else [self.weights[rows]])


@lru_cache(maxsize=1)
def _order(seed: int, epoch: int, rows: int) -> Integers:
    return np.random.default_rng([seed, epoch]).permutation(rows)
