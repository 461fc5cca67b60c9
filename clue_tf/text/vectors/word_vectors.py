"""A vocabulary's starting vectors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

# Close to GloVe's, so that one learning rate suits every source.
STANDARD_DEVIATION = 0.35


@dataclass(frozen=True)
class WordVectors:
    """One row a word. Rows that are not `found` are zero."""

    source: str
    matrix: NDArray[np.float32]
    found: NDArray[np.bool_]
    whole: NDArray[np.bool_]  # found as one entry, not put together from pieces
    note: str = ""  # why these are not the vectors that were asked for
    revision: str | None = None  # of a Hugging Face model

    @classmethod
    def none(cls, words: int, width: int, note: str = "") -> Self:
        nothing = np.zeros(words, bool)
        return cls("none", np.zeros((words, width), np.float32), nothing, nothing, note)

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def first(self, words: int) -> Self:
        return replace(
            self, matrix=self.matrix[:words], found=self.found[:words], whole=self.whole[:words]
        )


def narrowed(
    matrix: NDArray[np.float32], found: NDArray[np.bool_], width: int
) -> NDArray[np.float32]:
    """Centre the found rows, and keep their first `width` principal components, rescaled."""
    result = np.zeros((len(matrix), min(width, matrix.shape[1])), np.float32)
    if found.any():
        rows = matrix[found]
        rows -= rows.mean(axis=0)
        # Unlike scikit-learn's PCA, this also works with fewer words than components.
        _, axes = np.linalg.eigh(rows.T @ rows)
        rows = rows @ np.ascontiguousarray(axes[:, ::-1][:, :width])
        result[found] = rows * (STANDARD_DEVIATION / (rows.std() or 1))
    return result
