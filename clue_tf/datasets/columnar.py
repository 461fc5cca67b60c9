"""Rows from a table that is stored by columns, such as a pandas DataFrame."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.sheet import LazyRow, Row, Sheet


def is_frame(source: object) -> bool:
    """Whether this is a DataFrame. It does not import pandas, which a light install lacks."""
    return hasattr(source, "iloc") and hasattr(source, "columns")


def sheet_of_frame(frame: Any) -> Sheet:
    def column(index: int) -> list[str]:
        values = frame.iloc[:, index]
        return [as_cell(None if gap else x) for x, gap in zip(values, values.isna(), strict=True)]

    header = [str(name).strip() for name in frame.columns]
    rows = rows_of_columns(column, *frame.shape)
    is_named = any(isinstance(name, str) for name in frame.columns)
    return Sheet("The DataFrame", "a table", header, rows, has_exact_names=is_named)


def rows_of_columns(column: Callable[[int], list[str]], height: int, width: int) -> Iterator[Row]:
    """`column` converts one column, and is called only for those that are read."""
    converted = cache(column)

    def cell(row: int, index: int) -> str:
        return converted(index)[row]

    return (LazyRow(cell, row, width) for row in range(height))
