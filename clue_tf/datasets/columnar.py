"""Rows from a table that is stored by columns."""

from collections.abc import Callable, Iterator
from functools import cache

from clue_tf.datasets.sheet import LazyRow, Row


def is_frame(source: object) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def rows_of_columns(column: Callable[[int], list[str]], height: int, width: int) -> Iterator[Row]:
    """`column` converts one column, and is called only for those that are read."""
    converted = cache(column)

    def cell(row: int, index: int) -> str:
        return converted(index)[row]

    return (LazyRow(cell, row, width) for row in range(height))
