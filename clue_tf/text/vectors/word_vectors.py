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
    revision: str | None = None  # of a Hugging Face model

    @classmethod
    def none(cls, words: int, width: int) -> Self:
        nothing = np.zeros(words, bool)
        return cls("none", np.zeros((words, width), np.float32), nothing, nothing)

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
    """Centre the found rows in place, and keep `width` principal components of them, rescaled."""
    if not found.any():
        return np.zeros((len(matrix), min(width, matrix.shape[1])), np.float32)
    matrix[~found] = 0
    mean = matrix.sum(axis=0, dtype=float) / found.sum()
    np.subtract(matrix, mean.astype(np.float32), out=matrix, where=found[:, None])
    # Unlike scikit-learn's PCA, this also works with fewer words than components.
    squares, axes = np.linalg.eigh(matrix.T @ matrix)
    deviation = np.sqrt(max(squares[::-1][:width].mean(), 0) / found.sum())
    return matrix @ (axes[:, ::-1][:, :width] * np.float32(STANDARD_DEVIATION / (deviation or 1)))
