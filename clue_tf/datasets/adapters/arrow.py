"""Parquet and Arrow files."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.columnar import rows_of_columns
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Row, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import ENCODING_ADVICE, content_suffix, open_bytes

_BATCH_ROWS = 4096


def read(path: Path, request: Request) -> Sheet:
    format_name = "Parquet" if content_suffix(path) == ".parquet" else "Arrow"
    content = _schema_and_batches(path, format_name)
    schema = next(content)

    def column(batch: Any, rows_before: int, index: int) -> list[str]:
        values = _values(path, batch.column(index), rows_before, request.encoding)
        return [*map(as_cell, _with_class_names(values, schema, index))]

    def rows() -> Iterator[Row]:
        count = 0
        for whole in content:
            for start in range(0, len(whole), _BATCH_ROWS):
                batch = whole.slice(start, _BATCH_ROWS)
                yield from rows_of_columns(partial(column, batch, count), *batch.shape)
                count += len(batch)

    return Sheet(str(path), format_name, [name.strip() for name in schema.names], rows())


def rows_in_parquet(path: Path) -> int:
    from pyarrow import parquet

    with open_bytes(path) as stream:
        return parquet.read_metadata(stream).num_rows


def plain_types(path: Path) -> dict[str, Any]:
    """The types of a Parquet file's numbers, booleans and dates, by their names in lower case.

    Arrow can read such a value back from its cell.
    """
    from pyarrow import types

    schema = next(_schema_and_batches(path, "Parquet"))
    kinds = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    return {
        field.name.strip().casefold(): field.type
        for index, field in enumerate(schema)
        if any(is_kind(field.type) for is_kind in (*kinds, types.is_date, types.is_timestamp))
        and _with_class_names([0], schema, index) == [0]
    }


def _schema_and_batches(path: Path, format_name: str) -> Iterator[Any]:
    """Yield the schema and then each record batch. The file stays open until the last one."""
    from pyarrow import ArrowException, ipc, parquet

    with open_bytes(path) as stream:
        try:
            if format_name == "Parquet":
                file = parquet.ParquetFile(stream)
                yield file.schema_arrow
                yield from file.iter_batches(_BATCH_ROWS)
            elif stream.peek(6).startswith(b"ARROW1"):
                file = ipc.open_file(stream)
                yield file.schema
                yield from map(file.get_batch, range(file.num_record_batches))
            else:
                reader = ipc.open_stream(stream)
                yield reader.schema
                yield from reader
        except (OSError, ArrowException) as error:
            raise ClueError(f"Cannot read {path} as {format_name}: {error}") from error


def _values(path: Path, column: Any, rows_before: int, encoding: str) -> list[Any]:
    """If a column cannot be converted at once, convert each value, so that only bad ones fail."""
    try:
        return column.to_pylist()
    except (OverflowError, ValueError):
        return [_value(path, x, row, encoding) for row, x in enumerate(column, rows_before + 1)]


def _value(path: Path, scalar: Any, row: int, encoding: str) -> Any:
    try:
        return scalar.as_py()
    except UnicodeDecodeError:
        try:
            return scalar.as_buffer().to_pybytes().decode(encoding)
        except (UnicodeError, AttributeError, LookupError) as error:
            raise ClueError(
                f"{path}, row {row}, is not {encoding} text. Save it as UTF-8{ENCODING_ADVICE}."
            ) from error
    except (OverflowError, ValueError):  # Python's dates end at the year 9999
        return None


def _with_class_names(values: list[Any], schema: Any, index: int) -> list[Any]:
    """Hugging Face stores a class as its number, and the names in the schema's metadata."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        feature = features[schema.names[index]]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        classes = [*feature["names"]]
        return [_named(value, classes) for value in values]
    return values


def _named(value: Any, classes: list[str]) -> Any:
    """-1 stands for a label that was withheld."""
    if isinstance(value, list):
        return None if -1 in value else [_named(each, classes) for each in value]
    if not isinstance(value, int) or value >= len(classes):
        return value
    return classes[value] if value >= 0 else None
