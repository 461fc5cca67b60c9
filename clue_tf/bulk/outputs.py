"""The formats in which `predict` writes its answers. A new one is a class, and an entry below."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import IO, Any, ClassVar

from clue_tf.datasets.cells import MISSING, well_formed
from clue_tf.errors import ClueError
from clue_tf.files import json_line
from clue_tf.runtime.answers import Answer, OneLabel
from clue_tf.spreadsheets import csv_lines

Row = tuple[list[str], str]  # the cells that are copied from the input, and the text

_CHUNKS_A_ROW_GROUP = 64


@dataclass(frozen=True)
class Output(ABC):
    """Each chunk of rows becomes bytes on its own, so that any process can do that."""

    suffixes: ClassVar[tuple[str, ...]]
    is_text: ClassVar[bool] = True

    layout: OneLabel
    top_k: int
    copied: Sequence[str]  # the names in the output of the columns that are copied from the input
    types: dict[str, Any] = field(default_factory=dict)  # of those that had one in Arrow

    @abstractmethod
    def encoded(self, rows: list[Row], answers: Iterable[Answer]) -> bytes: ...

    def write(self, chunks: Iterator[bytes], file: IO[bytes]) -> None:
        """Make the whole file of its `encoded` chunks."""
        file.write(self.opening())
        file.writelines(chunks)

    def opening(self) -> bytes:
        return b""


class Csv(Output):
    suffixes = (".csv",)

    def opening(self) -> bytes:
        return csv_lines([[*self.copied, "text", *self.layout.header(self.top_k), "note"]]).encode()

    def encoded(self, rows: list[Row], answers: Iterable[Answer]) -> bytes:
        pairs = zip(rows, answers, strict=True)
        lines = ([*own, text, *self.layout.values(x), x.note] for (own, text), x in pairs)
        return csv_lines(lines).encode()


class JsonLines(Output):
    suffixes = (".jsonl", ".ndjson")

    def encoded(self, rows: list[Row], answers: Iterable[Answer]) -> bytes:
        records = (
            dict(zip(self.copied, own, strict=False)) | self.layout.record(answer) | {"text": text}
            for (own, text), answer in zip(rows, answers, strict=True)
        )
        return "".join(map(json_line, records)).encode()


class Parquet(Output):
    """It has the columns of the CSV, each with its type. A chunk is a record batch of Arrow."""

    suffixes = (".parquet",)
    is_text = False

    def encoded(self, rows: list[Row], answers: Iterable[Answer]) -> bytes:
        import pyarrow

        values = ([x.text, *self.layout.values(x), x.note or None] for x in answers)
        copied = [self._copied(place, rows) for place in range(len(self.copied))]
        batch = pyarrow.record_batch([*copied, *zip(*values, strict=True)], self._schema)
        return batch.serialize().to_pybytes()

    def write(self, chunks: Iterator[bytes], file: IO[bytes]) -> None:
        from pyarrow import Table, ipc, parquet

        batches = (ipc.read_record_batch(chunk, self._schema) for chunk in chunks)
        with parquet.ParquetWriter(file, self._schema) as writer:
            while group := [*islice(batches, _CHUNKS_A_ROW_GROUP)]:
                writer.write_table(Table.from_batches(group))

    def _copied(self, place: int, rows: list[Row]) -> Any:
        import pyarrow

        name, cells = self.copied[place], [own[place] for own, _ in rows]
        if name not in self.types:
            return [None if cell is MISSING else well_formed(cell) for cell in cells]
        try:
            return pyarrow.array([cell or None for cell in cells], "string").cast(self.types[name])
        except pyarrow.ArrowException as error:
            raise ClueError(
                f"The column {name!r} changes its type in the input: {error}"
            ) from error

    @cached_property
    def _schema(self) -> Any:
        import pyarrow

        text, number = pyarrow.string(), pyarrow.float64()
        of_answers = {"labels": pyarrow.list_(text), "probabilities": pyarrow.list_(number)}
        fields = [(name, self.types.get(name, text)) for name in self.copied]
        for name in ("text", *self.layout.header(self.top_k), "note"):
            usual = number if name.startswith("probability") else text
            fields.append((name, of_answers.get(name, usual)))
        return pyarrow.schema(fields)


OUTPUTS: dict[str, type[Output]] = {"csv": Csv, "jsonl": JsonLines, "parquet": Parquet}
