"""Which rows make each step's batch, and the arrays a network takes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clue_tf.preparation.corpus import Corpus
from clue_tf.preparation.examples import Examples
from clue_tf.tasks import SINGLE_LABEL, Targets, Task
from clue_tf.text.sequences import Integers, Sequences
from clue_tf.text.tfidf import TfIdf

Batch = tuple[Any, ...]  # inputs, targets and, if the rows have any, weights

_NARROWEST = 16


@dataclass(frozen=True)
class Batches:
    """A split's rows as batches. With `tfidf`, each batch also has the autoencoder's inputs."""

    inputs: dict[str, Sequences]
    targets: Targets
    tfidf: TfIdf | None
    batch_size: int
    max_length: int
    weights: NDArray[np.float32] | None = None
    task: Task = SINGLE_LABEL
    typical_clusters: NDArray[np.float32] | None = None  # of each word, for CluE to align it to

    @classmethod
    def of(
        cls, corpus: Corpus, examples: Examples, batch_size: int | None, *, tfidf: bool = True
    ) -> Self:
        return cls(
            inputs=corpus.inputs(examples.tokens),
            targets=examples.targets,
            tfidf=corpus.tfidf if tfidf else None,
            batch_size=batch_size or 1,
            max_length=corpus.max_length,
            weights=examples.weights,
            task=corpus.task,
        )

    @property
    def texts(self) -> Sequences:
        return self.inputs["tokens"]

    def __len__(self) -> int:
        """How many batches an epoch has."""
        return -(-len(self.texts) // self.batch_size)

    def in_order(self, index: int) -> Batch:
        start = index * self.batch_size
        return self._batch(np.arange(start, min(start + self.batch_size, len(self.texts))))

    def shuffled(self, seed: int, step: int) -> Batch:
        """A step's training batch. It depends on nothing else, so a run can resume anywhere."""
        epoch, index = divmod(step, len(self))
        places = index * self.batch_size + np.arange(self.batch_size)
        # The last batch is topped up from the first, so that every batch has one size.
        return self._batch(_order(seed, epoch, len(self.texts)).take(places, mode="wrap"))

    def _batch(self, rows: Integers) -> Batch:
        inputs: dict[str, Any] = {}
        for name, texts in self.inputs.items():
            longest = int(texts.lengths[rows].max())
            width = min(padded_width(longest), self.max_length)
            inputs[name] = texts.padded(rows, max(width, longest))
        if self.tfidf:
            inputs["tfidf_ids"], inputs["tfidf_weights"] = self.tfidf(inputs["tokens"])
        if self.typical_clusters is not None:
            inputs["typical_clusters"] = self.typical_clusters[inputs["tokens"]]
        targets = self.task.for_keras(self.targets[rows])
        return (inputs, targets) if self.weights is None else (inputs, targets, self.weights[rows])


def padded_width(longest: int) -> int:
    """Powers of two keep down the number of shapes that XLA has to compile."""
    return max(_NARROWEST, 1 << (longest - 1).bit_length())


@lru_cache(maxsize=1)
def _order(seed: int, epoch: int, rows: int) -> Integers:
    return np.random.default_rng([seed, epoch]).permutation(rows)
