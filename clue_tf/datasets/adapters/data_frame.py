"""A pandas DataFrame."""

from typing import Any

from clue_tf.datasets.adapters.adapter import Adapter
from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.columnar import is_frame, rows_of_columns
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet


class DataFrame(Adapter[Any]):
    def is_mine(self, source: Any, request: Request) -> bool:
        return is_frame(source)

    def read(self, source: Any, request: Request) -> Sheet:
        def column(index: int) -> list[str]:
            values = source.iloc[:, index]
            gaps = values.isna()
            return [as_cell(None if gap else x) for x, gap in zip(values, gaps, strict=True)]

        header = [str(name).strip() for name in source.columns]
        rows = rows_of_columns(column, *source.shape)
        is_named = any(isinstance(name, str) for name in source.columns)
        return Sheet("The DataFrame", "a table", header, rows, has_exact_names=is_named)
