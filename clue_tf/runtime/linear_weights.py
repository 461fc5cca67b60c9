"""A linear model's weights, with a row for each key and a column for each class."""

import numpy as np

from clue_tf.errors import ClueError
from clue_tf.limits import LARGEST_MODEL
from clue_tf.model_file.saved_model import Weights
from clue_tf.text.sequences import Floats, Integers, Sequences, slices_of

_VALUES_AT_ONCE = 1 << 17  # so many fit in the processor's cache


class DenseKernel:
    def __init__(self, weights: Floats) -> None:
        self._weights, self.shape = weights, weights.shape

    def add_to(self, scores: Floats, texts: Integers, keys: Integers, weights: Floats) -> None:
        """Add each key's row, times its weight, to its text's scores. `texts` is in order."""
        step = _VALUES_AT_ONCE // self.shape[1]
        for part in (slice(start, start + step) for start in range(0, len(keys), step)):
            starts = np.flatnonzero(np.diff(texts[part], prepend=-1) > 0)
            terms = self._weights.take(keys[part], axis=0)
            terms *= weights[part, None]
            scores[texts[part][starts]] += np.add.reduceat(terms, starts)

    def dense(self) -> Floats:
        return self._weights


class SparseKernel:
    """`cells` has key × classes + class for each weight that is not zero, in ascending order."""

    def __init__(self, cells: Integers, values: Floats, shape: tuple[int, int]) -> None:
        rows, self._columns = np.divmod(cells, shape[1])
        if cells.shape != values.shape or rows[-1] >= shape[0] or (np.diff(cells) <= 0).any():
            raise ValueError("its keys and their weights do not match")
        self._rows = Sequences.of(np.arange(len(cells)), np.bincount(rows, minlength=shape[0]))
        self._values, self.shape = values, shape

    def add_to(self, scores: Floats, texts: Integers, keys: Integers, weights: Floats) -> None:
        for part in slices_of(self._rows.lengths[keys], _VALUES_AT_ONCE):
            rows = self._rows[keys[part]]
            places = rows.end_to_end()
            cells = np.repeat(texts[part] * self.shape[1], rows.lengths) + self._columns[places]
            terms = np.repeat(weights[part], rows.lengths) * self._values[places]
            np.add.at(scores.reshape(-1), cells, terms)

    def likeliest(self, key: int) -> int | None:
        """The class that the key speaks for most, if it speaks for any."""
        own = self._rows[key : key + 1].end_to_end()
        own = own[self._values[own] > 0]
        return int(self._columns[own[self._values[own].argmax()]]) if len(own) else None

    def dense(self) -> Floats:
        if 4 * self.shape[0] * self.shape[1] > LARGEST_MODEL:
            raise ClueError(f"With its zeros, this model would take over {LARGEST_MODEL:,} bytes.")
        weights = np.zeros(self.shape, np.float32)
        weights[np.arange(self.shape[0]).repeat(self._rows.lengths), self._columns] = self._values
        return weights


Kernel = DenseKernel | SparseKernel


def kernel_of(weights: Weights) -> Kernel:
    """A part's `classes.kernel`, which is sparse if the part has `classes.cells`."""
    kernel, cells = weights["classes.kernel"], weights.get("classes.cells")
    if cells is None:
        return DenseKernel(kernel)
    return SparseKernel(cells, kernel, (len(weights["keys"]), len(weights["classes.bias"])))
