"""A user's table, of any format."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import multimode
from typing import Any

from clue_tf.datasets.columnar import frame_sheet
from clue_tf.datasets.columns import ColumnFinder, likely_names
from clue_tf.datasets.corpus import Request, Rows, join
from clue_tf.datasets.formats import sheet_of
from clue_tf.datasets.header import HEADER_WITHIN, Names, Record, from_the_header
from clue_tf.datasets.label_cells import Flags, labels_of_cells
from clue_tf.errors import ClueError, listing
from clue_tf.files import display_name

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 1000

Row = Sequence[str]


class Table:
    """The header of a file or a DataFrame, and its rows to be read once."""

    def __init__(self, source: Path | Any, request: Request) -> None:
        self._request, names = request, likely_names(request) if request.header else ()
        if isinstance(source, Path):
            self.name, self._sheet = display_name(source), sheet_of(source, request.encoding, names)
        else:
            self.name, self._sheet = "The DataFrame", frame_sheet(source)
        self._has_header = request.header or self._sheet.is_typed
        self._header, records = self._header_and_records(names)
        self._rows = (row for _, row in records) if self._sheet.is_typed else self._padded(records)
        self._sampled: list[Row] = []
        self._spilled: list[Record] = []
        self._text: list[int] = []
        self._finder = ColumnFinder(self.name, self._header, self._sample)

    def _header_and_records(self, names: Names) -> tuple[list[str], Iterator[Record]]:
        records, above = self._sheet.records, 0
        if not self._has_header:
            top = [*islice(records, HEADER_WITHIN)]
            if not (widths := [len(cells) for _, cells in top if cells]):
                raise ClueError(f"{self.name} is empty.")
            return [str(n + 1) for n in range(max(multimode(widths)))], chain(top, records)
        if not self._sheet.is_typed:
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
        return tuple(self._header[index] for index in self._text)

    @property
    def layout(self) -> str:
        return f"{self._sheet.format}, with the text in {listing(self.text_columns)}"

    def labelled_rows(self) -> Rows:
        request, places = self._request, self._finder.labels(self._request)
        self._choose_text(places)
        names, verdict = [self._header[index] for index in places], self._finder.verdict(places)
        flags = Flags(self.name, names) if len({*names}) > 1 else None
        texts, cells, rejected, skipped = list[str](), list[Any](), set(), 0
        for row in chain(self._sampled, self._rows):
            if not self._sheet.is_typed and (row == self._header or not any(row)):
                skipped += 1  # joined files repeat the header
                continue
            if verdict is not None and row[verdict].strip() in ("reject", "ignore"):
                rejected.add(len(texts))
            texts.append(self._text_of(row))
            own = [row[index] and sys.intern(row[index].strip()) for index in places]
            cells.append(flags.read(own) if flags else _as_one(own))
        if not self._sheet.is_typed and not flags:
            self._check_rows(names[0], texts, cells)
        if rejected:
            log.warning(
                "%s: the %s rejected or ignored rows count as unlabelled.",
                self.name,
                f"{len(rejected):,}",
            )
        kept = [cell for row, cell in enumerate(cells) if row not in rejected]
        task, found, note = (
            flags.labels(kept, request)
            if flags
            else labels_of_cells(self.name, names[0], kept, request)
        )
        remaining = iter(found)
        rows = [
            (text, None if row in rejected else next(remaining)) for row, text in enumerate(texts)
        ]
        return Rows(
            [text for text, label in rows if label is not None],
            [label for _, label in rows if label is not None],
            replace(request.columns, text=self.text_columns, label=None if flags else names[0]),
            names if flags else (),
            unlabelled=[text for text, label in rows if text and label is None],
            task=task,
            layout=f"{self.layout} and the labels in {listing(dict.fromkeys(names))}",
            skipped=skipped + sum(not text and label is None for text, label in rows),
            note=note,
        )

    def texts(self, id_columns: Sequence[str] = ()) -> Iterator[tuple[list[str], str]]:
        """Each row's ids and its text, whatever the row holds."""
        ids = [self._finder.named(name) for name in id_columns]
        self._choose_text([] if self._request.columns.text else ids, is_labelled=False)
        if self._has_header and not self._sheet.is_typed:
            self._finder.check_is_header(self._request, self._text)
        rows = chain(self._sampled, self._rows)
        return (([row[index].strip() for index in ids], self._text_of(row)) for row in rows)

    def _text_of(self, row: Row) -> str:
        return join([row[index].strip() for index in self._text])

    def _choose_text(self, taken: list[int], *, is_labelled: bool = True) -> None:
        request, trained = self._request, self._request.trained_on
        self._text = self._finder.texts(request, taken, is_labelled=is_labelled)
        if self._sheet.is_typed and not request.columns.text:
            self._finder.check_is_flat(self._text)
        self._check_spill()
        fewer = trained and len(self._text) < len(trained.text)
        if trained and fewer and trained.field == request.columns.field:
            log.warning(
                "The model was trained on %s, but only %s is read from %s.",
                *(listing(trained.text), listing(self.text_columns), self.name),
            )

    def _check_rows(self, column: str, texts: list[str], cells: list[str]) -> None:
        labels, mark = set(cells) - {""}, self._sheet.delimiter
        if (
            self._has_header
            and self._sampled
            and not self._finder.has_known_name(self._request, 2)
            and column in labels
        ):
            raise ClueError(
                f"{self.name} seems to have no header: {column!r} in its first row is one of the "
                "labels. Add --no-header, or a first row that names the columns."
            )
        if (
            not self._has_header
            and cells
            and cells[0].casefold() in likely_names(self._request)
            and cells.count(cells[0]) == 1
        ):
            raise ClueError(
                f"{self.name} seems to have a header, {cells[0]!r}. Leave out --no-header."
            )
        for text in (text for text in texts if mark and "\n" in text):
            lines = [line.strip().split(mark) for line in text.splitlines() if mark in line]
            if any(len(parts) == len(self._header) and labels & {*parts} for parts in lines):
                log.warning(
                    "%s: a stray quote may have joined rows in %s.", self.name, listing([text])
                )
                return

    def _sample(self) -> list[Row]:
        if not self._sampled:
            self._sampled.extend(islice(self._rows, _SAMPLE_ROWS))
        return self._sampled

    @property
    def _named(self) -> int:
        """The columns up to the last that has a name."""
        return max((index for index, name in enumerate(self._header) if name), default=0) + 1

    def _padded(self, records: Iterator[Record]) -> Iterator[Row]:
        width, named, blanks = len(self._header), self._named, 0
        for number, cells in records:
            if not cells or (width > 1 and len(cells) == 1 and not cells[0].strip()):
                # A blank line is an empty cell only in one column, and only if rows follow it.
                blanks += width == 1 or not self._sheet.delimiter
                continue
            yield from [[""] * width] * blanks
            blanks, row = 0, [cell.strip() for cell in cells]
            if any(row[named:]):
                rest = self._sheet.delimiter.join(filter(None, cells[named - 1 :]))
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
        if named - 1 not in self._text or not self._sheet.delimiter:
            raise ClueError(
                f"{problem}, {listing(self._header[:named])}. The header must be the first row, "
                "and a text that holds the separator must be in quotes."
            )
        log.warning("%s. Cells that spilled past the header are joined to the text.", problem)


def _as_one(cells: list[str]) -> str:
    """The cells of several columns of one name, as a list."""
    return cells[0] if len(cells) == 1 or not any(cells) else json.dumps([*filter(None, cells)])
