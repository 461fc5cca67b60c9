"""Parquet and Arrow files."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters.adapter import FileAdapter
from clue_tf.datasets.adapters.hugging_face import with_class_names
from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.columnar import rows_of_columns
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Row, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import ENCODING_ADVICE, open_bytes

_BATCH_ROWS = 4096


class _Batches(FileAdapter):
    format: str

    @abstractmethod
    def open(self, stream: Any) -> tuple[Any, Iterable[Any]]:
        """The schema, and the record batches."""

    def read(self, source: Path, request: Request) -> Sheet:
        content = self._schema_and_batches(source)
        schema = next(content)

        def column(batch: Any, rows_before: int, index: int) -> list[str]:
            values = _values(source, batch.column(index), rows_before, request.encoding)
            return [*map(as_cell, with_class_names(values, schema, index))]

        def rows() -> Iterator[Row]:
            count = 0
            for whole in content:
                for start in range(0, len(whole), _BATCH_ROWS):
                    batch = whole.slice(start, _BATCH_ROWS)
                    converter = partial(column, batch, count)
                    yield from rows_of_columns(converter, len(batch), batch.num_columns)
                    count += len(batch)

        return Sheet(str(source), self.format, [name.strip() for name in schema.names], rows())

    def _schema_and_batches(self, path: Path) -> Iterator[Any]:
        import pyarrow

        with open_bytes(path) as stream:
            try:
                schema, batches = self.open(stream)
                yield schema
                yield from batches
            except (OSError, pyarrow.ArrowException) as error:
                raise ClueError(f"Cannot read {path} as {self.format}: {error}") from error


class Parquet(_Batches):
    suffixes, format = (".parquet",), "Parquet"

    def open(self, stream: Any) -> tuple[Any, Iterable[Any]]:
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(stream)
        return file.schema_arrow, file.iter_batches(_BATCH_ROWS)


class Arrow(_Batches):
    suffixes, format = (".arrow", ".feather"), "Arrow"

    def open(self, stream: Any) -> tuple[Any, Iterable[Any]]:
        from pyarrow import ipc

        if not stream.peek(6).startswith(b"ARROW1"):
            reader = ipc.open_stream(stream)
            return reader.schema, reader
        file = ipc.open_file(stream)
        return file.schema, map(file.get_batch, range(file.num_record_batches))


def _values(path: Path, column: Any, rows_before: int, encoding: str) -> list[Any]:
    """One value that Python cannot hold must not cost the others in its batch."""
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
