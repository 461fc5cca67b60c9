"""Parquet files and pandas DataFrames. A column is converted only if it is read."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.header import Names, Record, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import open_bytes


class _Row(Sequence[str]):
    def __init__(self, column: Callable[[int], list[str]], row: int, width: int) -> None:
        self._column, self._row, self._width = column, row, width

    def __getitem__(self, index: Any) -> Any:
        return self._column(index)[self._row]

    def __len__(self) -> int:
        return self._width


def is_frame(source: object) -> bool:
    return hasattr(source, "iloc") and hasattr(source, "columns")


def frame_sheet(frame: Any) -> Sheet:
    @cache
    def column(index: int) -> list[str]:
        values = frame.iloc[:, index]
        return [as_cell(None if gap else x) for x, gap in zip(values, values.isna(), strict=True)]

    def records() -> Iterator[Record]:
        yield 0, [*map(str, frame.columns)]
        yield from ((row + 1, _Row(column, row, frame.shape[1])) for row in range(len(frame)))

    return Sheet("a table", records(), is_typed=True)


def parquet_sheet(path: Path, encoding: str, names: Names) -> Sheet:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    def column(batch: Any, index: int) -> list[str]:
        try:
            found = batch.column(index).to_pylist()
        except (OverflowError, ValueError):  # Python's dates end at the year 9999
            found = [None] * len(batch)
        if classes := _class_names(batch.schema, index):
            found = [_named(value, classes) for value in found]
        return [*map(as_cell, found)]

    def records() -> Iterator[Record]:
        with open_bytes(path) as stream:
            try:
                file, number = ParquetFile(stream), 0
                yield 0, file.schema_arrow.names
                for batch in file.iter_batches(4096):
                    converted = cache(partial(column, batch))
                    for row in range(len(batch)):
                        yield (number := number + 1), _Row(converted, row, batch.num_columns)
            except (OSError, pyarrow.ArrowException) as error:
                raise ClueError(f"Cannot read {path} as Parquet: {error}") from error

    return Sheet("Parquet", records(), is_typed=True)


def _class_names(schema: Any, index: int) -> list[str]:
    """Hugging Face stores a class as its number, and the names in the file's metadata."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][
            schema.names[index]
        ]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [*feature["names"]]
    return []


def _named(value: Any, classes: list[str]) -> Any:
    if isinstance(value, list):
        return None if -1 in value else [_named(each, classes) for each in value]
    if not isinstance(value, int) or value >= len(classes):
        return value
    return classes[value] if value >= 0 else None
