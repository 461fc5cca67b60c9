"""Linear classifiers of many classes, in which most of an n-gram's weights are left at zero."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from clue_tf.linear.counts import Counts, idf_of
from clue_tf.linear.liblinear import Svms, joined
from clue_tf.model_file.encodings import ascending_bytes
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.examples import Examples
from clue_tf.text.ngrams import WORD, bucket_of
from clue_tf.text.sequences import Floats, Integers

MANY_CLASSES = 200  # with more, a weight for each n-gram and class would leave room for few n-grams

_SCALES_OF_KINDS = np.array([1, 0.6, 0.5], np.float32)  # words, stems and pairs
_INVERSE_PENALTY = 0.25
_MOST_WEIGHTS = 500_000
_BYTES_OF_RANGE = 8  # the encoding `linear` stores the weights' range before them


@dataclass(frozen=True)
class SparseBudget:
    """The bytes for a sparse n-gram model's keys, its weights, and the cells that those lie in."""

    bytes: int
    classes: int
    weight_bits: int
    key_bits: int = 32  # an n-gram that is not stored collides with a key once in 2 ** key_bits

    @property
    def rough_count(self) -> int:
        """About how many weights fit."""
        return max(min(8 * self.bytes // (self.weight_bits + 9), _MOST_WEIGHTS), 1)

    def buckets(self, keys: int) -> int:
        return min(keys << self.key_bits, 2**32)

    def size(self, keys: int, weights: int) -> int:
        cells = ascending_bytes(weights, keys * self.classes)
        values = _BYTES_OF_RANGE + -(-weights * self.weight_bits // 8)
        return ascending_bytes(keys, self.buckets(keys)) + cells + values

    def count_that_fits(self, ngrams: Integers) -> int:
        """How many weights fit, at least one, given each one's n-gram in order of usefulness."""
        firsts = np.sort(np.unique(ngrams, return_index=True)[1])

        def size(count: int) -> int:
            return self.size(int(np.searchsorted(firsts, count)), count)

        return max(bisect_right(range(1, len(ngrams) + 1), self.bytes, key=size), 1)


def sparse_arrays(kernel: csr_array, bias: Floats) -> Weights:
    """The arrays in which a model file holds a sparse kernel."""
    rows = np.arange(kernel.shape[0]).repeat(np.diff(kernel.indptr))
    cells = rows * kernel.shape[1] + kernel.indices
    return {"classes.cells": cells, "classes.kernel": kernel.data, "classes.bias": bias}


def pruned_svm(
    examples: Examples, counts: Counts, budget: SparseBudget, seed: int
) -> tuple[Weights, int]:
    """The arrays of a sparse SVM that fits the budget, and the number of its hash buckets.

    It holds only one class's dense weights at a time, so it suits any number of classes.
    """
    svms = Svms(examples, C=_INVERSE_PENALTY, random_state=seed)
    hashes, kinds, holding = counts.frequencies()
    used = np.flatnonzero((holding > 1) | (kinds == WORD))
    hashes, idf = hashes[used], idf_of(holding[used], len(examples))
    matrix = counts.features(hashes)
    scales, squares = idf * _SCALES_OF_KINDS[kinds[used]], matrix.power(2).sum(axis=0)
    scales /= np.sqrt(squares @ scales**2 / len(examples))
    most_a_class = 1 + 15 * budget.rough_count // budget.classes  # a common class needs many
    cells = svms.sparse(_scaled(matrix, scales), most_a_class)[0].tocoo()

    # A weight matters more, the more texts it acts on.
    usefulness = np.abs(cells.data) * (squares * scales**2)[cells.row] ** 0.25
    order = np.argsort(-usefulness, kind="stable")[: 2 * budget.rough_count]
    kept = order[: budget.count_that_fits(cells.row[order])]
    rows, classes = cells.row[kept], cells.col[kept]
    buckets = budget.buckets(len(np.unique(rows)))
    keys, first, places = np.unique(
        bucket_of(hashes[rows], buckets), return_index=True, return_inverse=True
    )
    mask = csc_array((np.ones(len(kept)), (places, classes)), (len(keys), budget.classes))

    # Each class is fitted again to its remaining n-grams, which make up for those that went.
    scales, columns = scales[rows[first]], []
    by_key = _scaled(counts.features(keys, buckets), scales).tocsc()
    for label, own in enumerate(np.split(mask.indices, mask.indptr[1:-1])):
        features = by_key[:, own] if len(own) else np.zeros((len(examples), 1))
        weights, bias = svms.one_class(features, label)
        columns.append((own, weights[: len(own)] * scales[own], bias))
    return {"keys": keys} | sparse_arrays(*joined(columns, len(keys))), buckets


def _scaled(matrix: csr_array, scales: Floats) -> csr_array:
    """The matrix with its columns scaled, in the types that `LinearSVC` takes without a copy."""
    places = (each.astype(np.int32) for each in (matrix.indices, matrix.indptr))
    return csr_array(((matrix.data * scales[matrix.indices]).astype(float), *places), matrix.shape)
