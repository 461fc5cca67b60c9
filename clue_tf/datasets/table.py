"""A user's table, of any format."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import multimode
from typing import Any

from clue_tf.datasets.columnar import frame_sheet
from clue_tf.datasets.columns import ColumnFinder, likely_names
from clue_tf.datasets.corpus import Request, join
from clue_tf.datasets.formats import sheet_of
from clue_tf.datasets.header import HEADER_WITHIN, Names, Record, from_the_header
from clue_tf.errors import ClueError, listing
from clue_tf.files import display_name

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 1000

Row = Sequence[str]


class Table:
    """The header of a file or a DataFrame, and its rows to be read once."""

    def __init__(self, source: Path | Any, request: Request) -> None:
        self.request, names = request, likely_names(request) if request.header else ()
        if isinstance(source, Path):
            self.name, self.sheet = display_name(source), sheet_of(source, request.encoding, names)
        else:
            self.name, self.sheet = "The DataFrame", frame_sheet(source)
        self.has_header = request.header or self.sheet.is_typed
        self.header, records = self._header_and_records(names)
        self._rows = (row for _, row in records) if self.sheet.is_typed else self._padded(records)
        self._sampled: list[Row] = []
        self._spilled: list[Record] = []
        self._text: list[int] = []
        self.finder = ColumnFinder(self.name, self.header, self._sample)

    def _header_and_records(self, names: Names) -> tuple[list[str], Iterator[Record]]:
        records, above = self.sheet.records, 0
        if not self.has_header:
            top = [*islice(records, HEADER_WITHIN)]
            if not (widths := [len(cells) for _, cells in top if cells]):
                raise ClueError(f"{self.name} is empty.")
            return [str(n + 1) for n in range(max(multimode(widths)))], chain(top, records)
        if not self.sheet.is_typed:
            above, records = from_the_header(records, names)
        number, header = next(records, (0, None))
        if header is None:
            raise ClueError(f"{self.name} is empty.")
        if above > 1 and len(header) == 1:
            raise ClueError(
                f"{self.name}, line {number}: {header[0]!r} may be the header or a text. Remove "
                "the lines above it, or add --no-header."
            )
        if above:
            log.warning(
                "%s: took row %d for the header, and left out those above.", self.name, number
            )
        return [name.strip() for name in header], records

    @property
    def text_columns(self) -> tuple[str, ...]:
        return tuple(self.header[index] for index in self._text)

    @property
    def layout(self) -> str:
        return f"{self.sheet.format}, with the text in {listing(self.text_columns)}"

    def rows(self) -> Iterator[Row]:
        return chain(self._sampled, self._rows)

    def texts(self, id_columns: Sequence[str] = ()) -> Iterator[tuple[list[str], str]]:
        """Each row's ids and its text, whatever the row holds."""
        ids = [self.finder.named(name) for name in id_columns]
        self.choose_text([] if self.request.columns.text else ids, is_labelled=False)
        if self.has_header and not self.sheet.is_typed:
            self.finder.check_is_header(self.request, self._text)
        return (([row[index].strip() for index in ids], self.text_of(row)) for row in self.rows())

    def text_of(self, row: Row) -> str:
        return join([row[index].strip() for index in self._text])

    def choose_text(self, taken: list[int], *, is_labelled: bool = True) -> None:
        request, trained = self.request, self.request.trained_on
        self._text = self.finder.texts(request, taken, is_labelled=is_labelled)
        if self.sheet.is_typed and not request.columns.text:
            self.finder.check_is_flat(self._text)
        self._check_spill()
        fewer = trained and len(self._text) < len(trained.text)
        if trained and fewer and trained.field == request.columns.field:
            log.warning(
                "The model was trained on %s, but only %s is read from %s.",
                *(listing(trained.text), listing(self.text_columns), self.name),
            )

    def _sample(self) -> list[Row]:
        if not self._sampled:
            self._sampled.extend(islice(self._rows, _SAMPLE_ROWS))
        return self._sampled

    @property
    def _named(self) -> int:
        """The columns up to the last that has a name."""
        return max((index for index, name in enumerate(self.header) if name), default=0) + 1

    def _padded(self, records: Iterator[Record]) -> Iterator[Row]:
        width, named, blanks = len(self.header), self._named, 0
        for number, cells in records:
            if not cells or (width > 1 and len(cells) == 1 and not cells[0].strip()):
                # A blank line is an empty cell only in one column, and only if rows follow it.
                blanks += width == 1 or not self.sheet.delimiter
                continue
            yield from [[""] * width] * blanks
            blanks, row = 0, [cell.strip() for cell in cells]
            if any(row[named:]):
                rest = self.sheet.delimiter.join(filter(None, cells[named - 1 :]))
                row = [*row[: named - 1], rest]
                if not self._spilled:
                    self._spilled.append((number, cells))
                    self._check_spill()
            yield row[:width] + [""] * (width - len(row))

    def _check_spill(self) -> None:
        """Cells past the header can only be the rest of a text if the last column is the text."""
        if not (self._spilled and self._text):
            return
        (number, cells), named = self._spilled[0], self._named
        problem = f"{self.name}, line {number}: {len(cells)} cells under a header of {named}"
        if named - 1 not in self._text or not self.sheet.delimiter:
            raise ClueError(
                f"{problem}, {listing(self.header[:named])}. The header must be the first row, "
                "and a text that holds the separator must be in quotes."
            )
        log.warning("%s. Cells that spilled past the header are joined to the text.", problem)
