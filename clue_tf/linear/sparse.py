"""Linear classifiers of many classes, in which most of an n-gram's weights are left at zero."""

import warnings
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import squared_columns
from clue_tf.model_file.saved_model import Weights
from clue_tf.preparation.corpus import Examples
from clue_tf.tasks.one_vs_rest import one_vs_rest
from clue_tf.text.ngrams import WORD, bucket_of
from clue_tf.text.sequences import Floats, Integers

MANY_CLASSES = 200  # with more, a weight for each n-gram and class would leave room for few n-grams

_SCALES_OF_KINDS = np.array([1, 0.6, 0.5], np.float32)  # words, stems and pairs
_INVERSE_PENALTY = 0.25
_KEY_BITS = 10  # one in 2 ** _KEY_BITS other n-grams passes for a stored one


def sparse_svm(
    svm: LinearSVC, matrix: csr_array, examples: Examples, most_a_class: int
) -> tuple[csr_array, Floats]:
    """The kernel, with only the largest weights of each class, and the bias."""
    columns, bias = [], []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for weights, own_bias in one_vs_rest(svm, matrix, examples.indicators, examples.weights):
            kept = np.argpartition(-np.abs(weights), min(most_a_class, len(weights) - 1))
            columns.append((kept := kept[:most_a_class].astype(np.int32), weights[kept]))
            bias.append(own_bias)
    return _joined(columns, matrix.shape[1]), np.array(bias, np.float32)


def sparse_arrays(kernel: csr_array, bias: Floats) -> Weights:
    rows = np.arange(kernel.shape[0]).repeat(np.diff(kernel.indptr))
    cells = rows * kernel.shape[1] + kernel.indices
    return {"classes.cells": cells, "classes.kernel": kernel.data, "classes.bias": bias}


class PrunedSvm:
    """An SVM over all n-grams, from which any number of the most useful weights can be kept."""

    def __init__(self, examples: Examples, counts: Counts, most_weights: int, seed: int) -> None:
        self._examples, self._counts = examples, counts
        self._svm = LinearSVC(C=_INVERSE_PENALTY, random_state=seed)
        holding = np.bincount(counts.matrix.indices, minlength=len(counts.hashes))
        used = np.flatnonzero((holding > 1) | (counts.kinds == WORD))
        self._hashes, matrix = counts.hashes[used], counts.features(counts.hashes[used])
        idf = 1 + np.log((1 + len(examples)) / (1 + holding[used]), dtype=np.float32)
        scales, squares = idf * _SCALES_OF_KINDS[counts.kinds[used]], squared_columns(matrix)
        self._scales = scales / np.sqrt(squares @ scales**2 / len(examples))
        most_a_class = 1 + 10 * most_weights // len(examples.classes)  # a common one needs more
        kernel, _ = sparse_svm(self._svm, _scaled(matrix, self._scales), examples, most_a_class)
        cells = kernel.tocoo()
        # A weight matters more, the more texts it acts on.
        usefulness = np.abs(cells.data) * (squares * self._scales**2)[cells.row] ** 0.25
        order = np.argsort(-usefulness, kind="stable")
        self._rows, self._classes = cells.row[order], cells.col[order]

    def __len__(self) -> int:
        return len(self._rows)

    def kept(self, count: int, *, fitted: bool) -> tuple[Weights, int]:
        """The arrays of the family `pruned`, and its buckets. Unless `fitted`, only for a size."""
        rows, classes = self._rows[:count], len(self._examples.classes)
        buckets = min(len(np.unique(rows)) << _KEY_BITS, 2**32)
        keys, first, places = np.unique(
            bucket_of(self._hashes[rows], buckets), return_index=True, return_inverse=True
        )
        cells = (np.ones(count, np.float32), (places, self._classes[:count]))
        kernel, bias = csr_array(cells, (len(keys), classes)), np.zeros(classes, np.float32)
        if fitted:
            scales = self._scales[rows[first]]
            kernel, bias = self._refitted(kernel, self._counts.features(keys, buckets), scales)
        return {"keys": keys} | sparse_arrays(kernel, bias), buckets

    def _refitted(
        self, kernel: csr_array, matrix: csr_array, scales: Floats
    ) -> tuple[csr_array, Floats]:
        """Each class is fitted again to its own n-grams, which make up for those that went."""
        examples, by_key, by_class = self._examples, _scaled(matrix, scales).tocsc(), kernel.tocsc()
        indicators, columns, bias = examples.indicators.tocsc(), [], []
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for label, keys in enumerate(np.split(by_class.indices, by_class.indptr[1:-1])):
                own = by_key[:, keys] if len(keys) else np.zeros((len(examples), 1))
                [found] = one_vs_rest(self._svm, own, indicators[:, [label]], examples.weights)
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
