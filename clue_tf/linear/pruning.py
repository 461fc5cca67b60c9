"""A logistic regression cut down to the weights that a byte budget holds.

The weights that matter least go in several rounds, as in LeCun et al.'s Optimal Brain Damage. After
each round the rest are fitted again to the full model's probabilities, to make up for them.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import cross_entropy, fit_linear, ridge
from clue_tf.linear.regression import NgramWeights
from clue_tf.linear.sparse import SparseBudget, sparse_arrays
from clue_tf.model_file.saved_model import Weights
from clue_tf.text.ngrams import bucket_of
from clue_tf.text.sequences import Floats

_TEMPERATURE = 1.5  # softer probabilities say more about the classes that a text is not
_PENALTY_SHARE = 0.15  # of the full model's penalty, since its probabilities are smooth already
_SURPLUSES = (6, 3.5, 2, 1.4)  # the weights after each round, as multiples of those that fit
_ITERATIONS = 12
_ROUNDED_SHARES = (0.4, 0.75, 1)  # of the weights, after each round of quantization


def pruned(
    full: NgramWeights, counts: Counts, row_weights: Floats | None, budget: SparseBudget
) -> tuple[Weights, int]:
    """The arrays of a sparse model that imitates `full` on these texts, and its hash buckets."""
    kernel = _Kernel(full, counts, row_weights)
    for surplus in _SURPLUSES:
        most = int(surplus * budget.rough_count)
        kernel.keep(kernel.by_saliency(most)[:most])
        kernel.refit()
    order = kernel.by_saliency(budget.rough_count)
    kernel.keep(order[: budget.count_that_fits(order // budget.classes)])
    buckets = budget.buckets(len(kernel.hashes))
    keys = kernel.in_buckets(counts, buckets)
    kernel.refit()
    kernel.round(budget.weight_bits)
    cells = np.nonzero(kernel.kept)
    sparse = csr_array((kernel.weights[cells], cells), kernel.weights.shape)
    return {"keys": keys} | sparse_arrays(sparse, kernel.bias), buckets


class _Kernel:
    """Weights (n-grams, classes), of which those that are not `kept` are zero."""

    def __init__(self, full: NgramWeights, counts: Counts, row_weights: Floats | None) -> None:
        task = full.examples.rows.task
        self.hashes, self._matrix = full.hashes, counts.features(full.hashes)
        self.weights, self.bias = full.weights / _TEMPERATURE, full.bias / _TEMPERATURE
        self.kept = np.ones(self.weights.shape, bool)
        self._penalties = _PENALTY_SHARE * full.penalties.astype(np.float32)
        targets = task.probabilities(self._matrix @ self.weights + self.bias)
        self._loss = partial(cross_entropy, targets=targets, weights=row_weights, task=task)
        variances = targets * (1 - targets) + 1e-4
        if row_weights is not None:
            variances *= row_weights[:, None]
        # The loss's second derivatives say how much an error in each weight matters.
        self._curvatures = self._matrix.power(2).T @ variances + self._penalties
        self._curvatures_of_bias = variances.sum(axis=0)

    def by_saliency(self, wanted: int) -> np.ndarray:
        """The kept cells, with the costliest to drop first, given that `wanted` of them stay."""
        saliency = np.square(self.weights) * self._curvatures
        cells = np.flatnonzero(self.kept)
        wanted = min(wanted, len(cells))
        # A key takes about as many bits as a weight, which an n-gram's weights must earn together.
        least, totals = np.partition(saliency.flat[cells], -wanted)[-wanted], saliency.sum(axis=1)
        saliency *= (totals / (totals + least + 1e-30))[:, None]
        return cells[np.argsort(-saliency.flat[cells], kind="stable")]

    def keep(self, cells: np.ndarray) -> None:
        self.kept[:] = False
        self.kept.flat[cells] = True
        self.weights *= self.kept
        rows = np.flatnonzero(self.kept.any(axis=1))
        self._take(rows)
        self._matrix = self._matrix[:, rows]

    def in_buckets(self, counts: Counts, buckets: int) -> np.ndarray:
        """Shorten the hashes to keys, and return those. Later fits allow for their collisions."""
        order = np.argsort(-self._curvatures.sum(axis=1), kind="stable")
        keys, first = np.unique(bucket_of(self.hashes[order], buckets), return_index=True)
        self._take(order[first])
        self._matrix = counts.features(keys, buckets)
        return keys

    def round(self, bits: int) -> None:
        """Quantize the weights that matter most first, so that the others make up for the error."""
        lowest, step = _levels(self.weights[self.kept], self._curvatures[self.kept], bits)
        cells, free = np.flatnonzero(self.kept), self.kept.copy()
        cells = cells[np.argsort(-self._curvatures.flat[cells], kind="stable")]
        for share in _ROUNDED_SHARES:
            fixed = cells[: round(share * len(cells))]
            levels = np.rint((self.weights.flat[fixed] - lowest) / step).clip(0, 2**bits - 1)
            self.weights.flat[fixed], free.flat[fixed] = lowest + step * levels, False
            self.refit(free)
        # The file's levels span its weights, so the lowest and the highest must be in use.
        ends = cells[[self.weights.take(cells).argmin(), self.weights.take(cells).argmax()]]
        self.weights.flat[ends] = lowest, lowest + step * (2**bits - 1)

    def refit(self, free: np.ndarray | None = None) -> None:
        """Fit the bias and the `free` weights, which by default are all that are kept."""
        free = self.kept if free is None else free
        cells = np.nonzero(np.vstack([free, np.ones(len(self.bias), bool)]))
        units = np.vstack([self._curvatures, self._curvatures_of_bias])[cells] ** -0.5
        penalty = ridge(np.append(self._penalties, np.float32(0))[cells[0]])
        start = np.vstack([self.weights, self.bias])
        found = fit_linear(self._matrix, self._loss, penalty, start, units, _ITERATIONS, free=cells)
        self.weights, self.bias = found[:-1], found[-1]

    def _take(self, rows: np.ndarray) -> None:
        self.hashes, self.weights = self.hashes[rows], self.weights[rows]
        self.kept, self._penalties = self.kept[rows], self._penalties[rows]
        self._curvatures = self._curvatures[rows]


def _levels(values: Floats, importance: Floats, bits: int) -> tuple[float, float]:
    """The lowest level and the step to quantize by. Clipping the extremes leaves finer steps."""

    def between(tail: float) -> tuple[float, float]:
        lowest, highest = np.quantile(values, [tail, 1 - tail]).tolist()
        return lowest, (highest - lowest) / (2**bits - 1) or 1

    def error(levels: tuple[float, float]) -> float:
        lowest, step = levels
        stored = lowest + step * np.rint((values - lowest) / step).clip(0, 2**bits - 1)
        return float(importance @ np.square(stored - values))

    return min(map(between, (0, 0.0003, 0.001, 0.003, 0.01, 0.03)), key=error)
