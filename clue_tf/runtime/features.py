"""The part of a model that scores a row's feature columns.

Each column has a few rows of the kernel. A category takes one, and a number is interpolated between
those of the two nearest knots. The scores are evidence beside the text's, so all are 0 for a row
of which nothing is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from clue_tf.errors import ClueError, listing
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.runtime.parts import Scorer
from clue_tf.text.features import BOOLEANS, TextWithFeatures, category_of, features_of, number_in
from clue_tf.text.sequences import Floats, Integers
from clue_tf.text.tokens import Tokens

# The rows of a column start with these three, and its `values` follow.
LEFT_OUT, MISSING, OTHER, FIRST_VALUE = range(4)


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "category" or "boolean"
    values: tuple[str, ...] | tuple[float, ...] = ()  # the categories, or the ascending knots
    point: str = "."  # the decimal mark of its numbers

    @classmethod
    def stored(cls, fields: dict[str, object]) -> Self:
        """Raises a `ValueError` or a `TypeError` if the fields are damaged."""
        column = cls(**fields | {"values": tuple(fields["values"])})  # type: ignore[arg-type]
        if column.kind == "number":
            has_values = np.isfinite(column._knots).all() and (np.diff(column._knots) >= 0).all()
        else:
            has_values = all(isinstance(value, str) for value in column.values)
        if not (has_values and isinstance(column.name, str) and column.point in (".", ",")):
            raise ValueError("one of its feature columns is malformed")
        return column

    @property
    def rows(self) -> int:
        return FIRST_VALUE + len(self.values)

    def positions(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's row. A fraction lies between two."""
        if not self.values:
            return np.full(len(texts), float(LEFT_OUT))
        found: dict[str | None, float] = {None: LEFT_OUT}
        cells = [features_of(text).get(self.name) for text in texts]
        for cell, text in zip(cells, texts, strict=True):
            if cell not in found:
                found[cell] = self._position(cell or "", text)
        return np.array([found[cell] for cell in cells], float)

    def _position(self, cell: str, text: str) -> float:
        if not (category := category_of(cell)):
            return MISSING
        if self.kind == "number":
            number = checked_number(self, text)
            return float(np.interp(number, self._knots, range(FIRST_VALUE, self.rows)))
        if self.kind == "boolean":
            category = BOOLEANS.get(category, category)
        return self._row_of.get(category, OTHER)

    @cached_property
    def _knots(self) -> np.ndarray:
        return np.array(self.values, float)

    @cached_property
    def _row_of(self) -> dict[object, int]:
        return {value: row for row, value in enumerate(self.values, FIRST_VALUE)}


def checked_number(column: Column, text: str) -> float:
    assert isinstance(text, TextWithFeatures)
    cell = text.features[column.name]
    if (number := number_in(cell, column.point)) is None:
        raise ClueError(
            f"{text.place} has {listing([cell])} in {column.name!r}, which is a column of numbers. "
            "Write a number there, or leave the cell empty."
        )
    return number


def interpolation(positions: np.ndarray) -> tuple[Integers, Integers, Floats]:
    """The row below each position, the row above it, and the share of the latter."""
    below, above = np.floor(positions).astype(np.intp), np.ceil(positions).astype(np.intp)
    return below, above, (positions - below).astype(np.float32)


class FeatureColumns(Scorer):
    def __init__(self, part: Part, saved: SavedModel | None = None) -> None:
        self.columns = [*map(Column.stored, part.architecture["columns"])]
        kernel, self._bias = part.weights["classes.kernel"], part.weights["classes.bias"]
        ends = np.cumsum([column.rows for column in self.columns])
        if ends[-1] != len(kernel):
            raise ValueError("its columns and their weights do not match")
        self._kernels = np.split(kernel, ends[:-1])

    def __call__(self, tokens: Tokens) -> Floats:
        scores = np.tile(self._bias, (len(tokens), 1))
        for column, kernel in zip(self.columns, self._kernels, strict=True):
            below, above, shares = interpolation(column.positions(tokens.texts))
            scores += kernel[below] + shares[:, None] * (kernel[above] - kernel[below])
        return scores

    def known(self, words: list[str]) -> list[bool]:
        return [False] * len(words)
