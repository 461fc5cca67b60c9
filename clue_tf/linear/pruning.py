"""A logistic regression cut down to the weights that a byte budget holds.

The weights that matter least go in several rounds, as in LeCun et al.'s Optimal Brain Damage. After
each round the rest are fitted again to the whole regression's probabilities, to make up for them.
"""

import numpy as np
from scipy.sparse import csr_array

from clue_tf.linear.counts import Counts
from clue_tf.linear.fitting import cross_entropy, minimised
from clue_tf.linear.regression import NgramWeights
from clue_tf.linear.sparse import SparseBudget, sparse_arrays
from clue_tf.model_file.saved_model import Weights
from clue_tf.text.ngrams import bucket_of
from clue_tf.text.sequences import Floats

_TEMPERATURE = 1.5  # softer probabilities say more about the classes that a text is not
_PENALTY_SHARE = 0.15  # of the regression's, since its probabilities are smooth already
_SURPLUSES = (6, 3.5, 2, 1.4)  # the weights after each round, as multiples of those that fit
_ITERATIONS = 12
_ROUNDED_SHARES = (0.4, 0.75, 1)


def pruned(
    teacher: NgramWeights, counts: Counts, row_weights: Floats | None, budget: SparseBudget
) -> tuple[Weights, int]:
    """The arrays of a sparse sum that imitates `teacher` on these texts, and its buckets."""
    kernel = _Kernel(teacher, counts, row_weights)
    for surplus in _SURPLUSES:
        kernel.keep(kernel.by_saliency(most := int(surplus * budget.rough_count))[:most])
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

    def __init__(self, teacher: NgramWeights, counts: Counts, row_weights: Floats | None) -> None:
        self._task, self._row_weights = teacher.examples.rows.task, row_weights
        self.hashes, self._matrix = teacher.hashes, counts.features(teacher.hashes)
        self.weights, self.bias = teacher.weights / _TEMPERATURE, teacher.bias / _TEMPERATURE
        self.kept = np.ones(self.weights.shape, bool)
        self._penalties = _PENALTY_SHARE * teacher.penalties.astype(np.float32)
        self._targets = self._task.probabilities(self._matrix @ self.weights + self.bias)
        variances = self._targets * (1 - self._targets) + 1e-4
        if row_weights is not None:
            variances *= row_weights[:, None]
        # The loss's second derivatives: how much an error in each weight matters.
        self._curvatures = self._matrix.power(2).T @ variances + self._penalties
        self._curvatures_of_bias = variances.sum(axis=0)

    def by_saliency(self, wanted: int) -> np.ndarray:
        """The kept cells, those first whose loss would cost most, given that `wanted` stay."""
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
        self._take(rows := np.flatnonzero(self.kept.any(axis=1)))
        self._matrix = self._matrix[:, rows]

    def in_buckets(self, counts: Counts, buckets: int) -> np.ndarray:
        """Return the keys. From here on the fit allows for other n-grams that pass for them."""
        weightiest_first = np.argsort(-self._curvatures.sum(axis=1), kind="stable")
        keys, first = np.unique(
            bucket_of(self.hashes[weightiest_first], buckets), return_index=True
        )
        self._take(weightiest_first[first])
        self._matrix = counts.features(keys, buckets)
        return keys

    def round(self, bits: int) -> None:
        """The weights that matter most go first, so that the others can make up for the errors."""
        lowest, step = _levels(self.weights[self.kept], self._curvatures[self.kept], bits)
        cells = np.flatnonzero(free := self.kept.copy())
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
        cells, weights = np.flatnonzero(self.kept if free is None else free), self.weights
        units = np.r_[self._curvatures.flat[cells], self._curvatures_of_bias] ** -0.5
        penalties = self._penalties[cells // weights.shape[1], 0]

        def assign(parameters: Floats) -> Floats:
            own, self.bias = np.split(parameters * units, [len(cells)])
            weights.put(cells, own)
            return own

        def objective(parameters: Floats) -> tuple[float, Floats]:
            own = assign(parameters)
            scores = self._matrix @ weights + self.bias
            loss, errors = cross_entropy(scores, self._targets, self._row_weights, self._task)
            of_own = (self._matrix.T @ errors).take(cells) + penalties * own
            return loss + float(penalties @ own**2) / 2, np.r_[of_own, errors.sum(axis=0)] * units

        assign(minimised(objective, np.r_[weights.take(cells), self.bias] / units, _ITERATIONS))

    def _take(self, rows: np.ndarray) -> None:
        self.hashes, self.weights, self.kept = (
            self.hashes[rows],
            self.weights[rows],
            self.kept[rows],
        )
        self._penalties, self._curvatures = self._penalties[rows], self._curvatures[rows]


def _levels(values: Floats, importance: Floats, bits: int) -> tuple[float, float]:
    """The lowest level and the step. Cutting off the few extremes leaves finer steps."""

    def between(tail: float) -> tuple[float, float]:
        lowest, highest = np.quantile(values, [tail, 1 - tail]).tolist()
        return lowest, (highest - lowest) / (2**bits - 1) or 1

    def error(levels: tuple[float, float]) -> float:
        lowest, step = levels
        stored = lowest + step * np.rint((values - lowest) / step).clip(0, 2**bits - 1)
        return float(importance @ np.square(stored - values))

    return min(map(between, (0, 0.0003, 0.001, 0.003, 0.01, 0.03)), key=error)
