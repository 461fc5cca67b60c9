"""Linear classifiers of many classes, in which most of an n-gram's weights are left at zero."""

import warnings
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from clue_tf.linear.counts import Counts
from clue_tf.model_file.encodings import ascending_bytes
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.examples import Examples
from clue_tf.tasks.label_targets import LabelTargets
from clue_tf.tasks.one_vs_rest import one_class, one_vs_rest
from clue_tf.text.ngrams import WORD, bucket_of
from clue_tf.text.sequences import Floats, Integers

MANY_CLASSES = 200  # with more, a weight for each n-gram and class would leave room for few n-grams

_SCALES_OF_KINDS = np.array([1, 0.6, 0.5], np.float32)  # words, stems and pairs
_INVERSE_PENALTY = 0.25
_MOST_WEIGHTS = 500_000
_BYTES_OF_RANGE = 8  # before the weights of the encoding `linear`


@dataclass(frozen=True)
class SparseBudget:
    """The bytes for a sparse sum's keys, cells and weights."""

    bytes: int
    classes: int
    weight_bits: int
    key_bits: int = 32  # one in 2 ** key_bits other n-grams passes for a stored one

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


def sparse_svm(
    svm: LinearSVC, matrix: csr_array, examples: Examples, most_a_class: int
) -> tuple[csr_array, Floats]:
    """The kernel, with only the largest weights of each class, and the bias."""
    targets, columns, bias = LabelTargets(examples.indicators, examples.known), [], []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for weights, own_bias in one_vs_rest(svm, matrix, targets, examples.weights):
            kept = np.argpartition(-np.abs(weights), min(most_a_class, len(weights) - 1))
            columns.append((kept := kept[:most_a_class].astype(np.int32), weights[kept]))
            bias.append(own_bias)
    return _joined(columns, matrix.shape[1]), np.array(bias, np.float32)


def sparse_arrays(kernel: csr_array, bias: Floats) -> Weights:
    rows = np.arange(kernel.shape[0]).repeat(np.diff(kernel.indptr))
    cells = rows * kernel.shape[1] + kernel.indices
    return {"classes.cells": cells, "classes.kernel": kernel.data, "classes.bias": bias}


def pruned_svm(
    examples: Examples, counts: Counts, budget: SparseBudget, seed: int
) -> tuple[Weights, int]:
    """The arrays of a sparse sum, and its buckets. It holds one class's weights at a time."""
    svm = LinearSVC(C=_INVERSE_PENALTY, random_state=seed)
    hashes, kinds, holding = counts.frequencies()
    used = np.flatnonzero((holding > 1) | (kinds == WORD))
    matrix = counts.features(hashes := hashes[used])
    idf = 1 + np.log((1 + len(examples)) / (1 + holding[used]), dtype=np.float32)
    scales, squares = idf * _SCALES_OF_KINDS[kinds[used]], matrix.power(2).sum(axis=0)
    scales /= np.sqrt(squares @ scales**2 / len(examples))
    most_a_class = 1 + 15 * budget.rough_count // budget.classes  # a common one needs more
    cells = sparse_svm(svm, _scaled(matrix, scales), examples, most_a_class)[0].tocoo()

    # A weight matters more, the more texts it acts on.
    usefulness = np.abs(cells.data) * (squares * scales**2)[cells.row] ** 0.25
    order = np.argsort(-usefulness, kind="stable")[: 2 * budget.rough_count]
    kept = order[: budget.count_that_fits(cells.row[order])]
    rows, classes = cells.row[kept], cells.col[kept]
    buckets = budget.buckets(len(np.unique(rows)))
    keys, first, places = np.unique(
        bucket_of(hashes[rows], buckets), return_index=True, return_inverse=True
    )
    mask = csr_array((np.ones(len(kept)), (places, classes)), (len(keys), budget.classes))
    refitted = _refitted(svm, mask, counts.features(keys, buckets), scales[rows[first]], examples)
    return {"keys": keys} | sparse_arrays(*refitted), buckets


def _refitted(
    svm: LinearSVC, mask: csr_array, matrix: csr_array, scales: Floats, examples: Examples
) -> tuple[csr_array, Floats]:
    """Each class is fitted again to its own n-grams, which make up for those that went."""
    by_key, by_class = _scaled(matrix, scales).tocsc(), mask.tocsc()
    targets, columns, bias = LabelTargets(examples.indicators, examples.known), [], []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for label, keys in enumerate(np.split(by_class.indices, by_class.indptr[1:-1])):
            own = by_key[:, keys] if len(keys) else np.zeros((len(examples), 1))
            found = one_class(svm, own, targets, label, examples.weights)
            columns.append((keys, found[0][: len(keys)] * scales[keys]))
            bias.append(found[1])
    return _joined(columns, len(scales)), np.array(bias, np.float32)


def _scaled(matrix: csr_array, scales: Floats) -> csr_array:
    """In the types that `LinearSVC` takes without a copy."""
    places = (each.astype(np.int32) for each in (matrix.indices, matrix.indptr))
    return csr_array(((matrix.data * scales[matrix.indices]).astype(float), *places), matrix.shape)


def _joined(columns: Iterable[tuple[Integers, Floats]], keys: int) -> csr_array:
    rows, values = zip(*columns, strict=True)
    classes = np.arange(len(rows), dtype=np.int32).repeat([*map(len, rows)])
    return csr_array((np.concatenate(values), (np.concatenate(rows), classes)), (keys, len(rows)))
