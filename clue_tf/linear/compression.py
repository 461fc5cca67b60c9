"""Compressing the full n-gram model to a `Shape`, in which n-grams share quantized vectors.

Refinement is the learning-compression algorithm of Carreira-Perpiñán and Idelbayev. Free weights
are fitted under a penalty that ties them to the stored ones, the stored ones are chosen again from
the free ones, and the tie tightens. An n-gram so moves to the cluster that best makes up for the
others' errors.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from clue_tf.linear.blocks import RowBlocks
from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import fit_linear, hinge, inner
from clue_tf.linear.regression import NgramWeights
from clue_tf.linear.sampling import tolerance
from clue_tf.linear.shapes import Shape
from clue_tf.model_file.encodings import rounded
from clue_tf.runtime.ngrams import class_directions, vector_rows
from clue_tf.tasks import Task
from clue_tf.text.ngrams import bucket_of
from clue_tf.text.sequences import Floats, Integers

_IMITATION = 0.2  # how much the full model's scores count in the loss, beside the labels
_LOOSEST_TIE = 0.1
_TIGHTEST_TIE = 1.5


@dataclass(frozen=True)
class Vectors:
    """A vector for each key, as a file stores them. Pointer `len(clusters)` means its own."""

    pointers: Integers
    clusters: Floats
    own: Floats

    def table(self) -> Floats:
        return np.vstack([self.clusters, self.own])[vector_rows(self.pointers, len(self.clusters))]


@dataclass(frozen=True)
class SharedVectors:
    """A compressed n-gram model."""

    shape: Shape
    keys: Integers
    vectors: Vectors
    bias: Floats
    task: Task

    def scores(self, counts: Counts) -> Floats:
        weights = self.vectors.table() @ class_directions(len(self.bias), self.task)
        return counts.features(self.keys, self.shape.buckets) @ weights + self.bias


def compress(
    full: NgramWeights, counts: Counts, shape: Shape, refinements: int, seed: int
) -> SharedVectors:
    """Compress `full`, whose training texts `counts` holds, in that many rounds of refinement."""
    most_useful = np.argsort(-full.usefulness, kind="stable")[: shape.ngrams]
    buckets = bucket_of(full.hashes[most_useful], shape.buckets)
    keys, ranks = np.unique(buckets, return_index=True)
    objective = _Objective(full, most_useful[ranks], counts.blocks(keys, shape.buckets))
    quantizer = _Quantizer(shape, ranks < shape.own_ngrams, objective.curvatures[:, 0], seed)

    free = objective.fit(np.vstack([objective.uncompressed, full.bias]), iterations=30)
    stored = quantizer.nearest(objective.vectors_of(free))
    multipliers = np.zeros_like(stored.table())
    for tie in np.geomspace(_LOOSEST_TIE, _TIGHTEST_TIE, refinements).tolist():
        tied_to = stored.table() - multipliers / tie
        free = objective.fit(free, iterations=3, tie=tie, tied_to=tied_to)
        stored = quantizer.nearest(objective.vectors_of(free) + multipliers / tie)
        multipliers += tie * (objective.vectors_of(free) - stored.table())
    return SharedVectors(shape, keys, stored, free[-1], full.examples.rows.task)


class _Objective:
    """Fits weights (keys + 1, classes), whose last row is the bias."""

    def __init__(self, full: NgramWeights, rows: Integers, matrix: RowBlocks) -> None:
        self.uncompressed = full.weights[rows]
        self._matrix, self._scores = matrix, full.training_scores
        self._penalties, self._examples = full.penalties[rows], full.examples
        self._prior = _IMITATION * self.uncompressed + (1 - _IMITATION) * full.pretrained[rows]
        self._directions = class_directions(len(full.bias), full.examples.rows.task)
        in_margin = float(np.mean(hinge(full.training_scores, full.examples)[1] != 0))
        self._curvature_of_loss = _IMITATION + (1 - _IMITATION) * in_margin
        # The objective's second derivatives say how much an error in each key's weights matters.
        squares = matrix.squared_columns()[:, None]
        self.curvatures = self._penalties + self._curvature_of_loss * squares

    def vectors_of(self, weights: Floats) -> Floats:
        return weights[:-1] @ self._directions.T

    def fit(
        self, start: Floats, iterations: int, tie: float = 0, tied_to: Floats | float = 0
    ) -> Floats:
        def penalty(weights: Floats) -> tuple[float, Floats]:
            drift, gap = weights[:-1] - self._prior, self.vectors_of(weights) - tied_to
            of_drift, of_gap = self._penalties * drift, tie * self.curvatures * gap
            gradient = np.vstack([of_drift + of_gap @ self._directions, np.zeros_like(weights[-1])])
            return (inner(drift, of_drift) + inner(gap, of_gap)) / 2, gradient

        of_bias = self._curvature_of_loss * len(self._scores)
        units = np.vstack([self.curvatures * (1 + tie), of_bias]) ** -0.5
        stop = tolerance(self._examples) / 3
        return fit_linear(self._matrix, self._loss, penalty, start, units, iterations, stop)

    def _loss(self, scores: Floats) -> tuple[float, Floats]:
        loss, errors = hinge(scores, self._examples)
        scores -= self._scores
        loss = (1 - _IMITATION) * loss + _IMITATION * inner(scores, scores) / 2
        return loss, (1 - _IMITATION) * errors + _IMITATION * scores


class _Quantizer:
    """Finds the storable vectors that are nearest to free ones, where rows matter unequally."""

    def __init__(self, shape: Shape, has_own: np.ndarray, importance: Floats, seed: int) -> None:
        self._shape, self._has_own, self._importance, self._seed = shape, has_own, importance, seed
        self._centres: Floats | None = None

    def nearest(self, vectors: Floats) -> Vectors:
        has_own, importance = self._has_own, self._importance
        clusters, members = self._clustered(vectors[~has_own], importance[~has_own])
        pointers = np.full(len(vectors), len(clusters))
        pointers[~has_own] = members
        own = _rounded(vectors[has_own], importance[has_own], self._shape.weight_bits)
        return Vectors(pointers, clusters, own)

    def _clustered(self, vectors: Floats, importance: Floats) -> tuple[Floats, Integers]:
        from sklearn import cluster, exceptions, metrics  # which takes over a second

        count = min(self._shape.clusters, len(vectors))
        if not count:
            return vectors, np.empty(0, int)
        start, steps = ("k-means++", 20) if self._centres is None else (self._centres, 5)
        means = cluster.KMeans(count, init=start, n_init=1, max_iter=steps, random_state=self._seed)
        # It warns where there are fewer distinct vectors than clusters, which does no harm.
        with warnings.catch_warnings(action="ignore", category=exceptions.ConvergenceWarning):
            self._centres = means.fit(vectors, sample_weight=importance).cluster_centers_
        of_clusters = np.bincount(means.labels_, importance, count)
        stored = _rounded(means.cluster_centers_, of_clusters, self._shape.cluster_bits)
        return stored, metrics.pairwise_distances_argmin(vectors, stored)


def _rounded(vectors: Floats, importance: np.ndarray, bits: int) -> Floats:
    """The vectors in that many bits. Clipping the largest values leaves finer steps for others."""
    limits = np.abs(vectors).max(initial=0) * np.geomspace(0.05, 1, 16, dtype=np.float32)
    candidates = (rounded(vectors.clip(-limit, limit), bits) for limit in limits)
    return min(candidates, key=lambda stored: importance @ np.square(stored - vectors).sum(axis=1))
