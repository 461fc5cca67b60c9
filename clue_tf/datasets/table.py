"""A user's table, of any format."""

import logging
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clue_tf.datasets.columns import ColumnFinder, likely_names
from clue_tf.datasets.corpus import Request, Rows, join
from clue_tf.datasets.formats import table_records
from clue_tf.datasets.header import Record, from_the_header
from clue_tf.datasets.label_cells import Flags, labels_of_cells
from clue_tf.errors import ClueError, listing
from clue_tf.files import display_name

log = logging.getLogger(__name__)

_SAMPLE_ROWS = 1000


class Table:
    """The header of a file, and its rows to be read once."""

    def __init__(self, path: Path, request: Request) -> None:
        self._name = display_name(path)
        self._request = request
        names = likely_names(request)
        above, records = from_the_header(table_records(path, request.encoding, names), names)
        number, header = next(records, (0, None))
        if header is None:
            raise ClueError(f"{self._name} is empty.")
        if above:
            log.warning("%s: took row %d for the header, and left out those above.", path, number)
        self._header = [name.strip() for name in header]
        self._rows = self._checked(records)
        self._sampled: list[list[str]] = []
        self._finder = ColumnFinder(self._name, self._header, self._sample)

    def labelled_rows(self) -> Rows:
        request, places = self._request, self._finder.labels(self._request)
        text, names = self._text_columns(places), [self._header[index] for index in places]
        flags = Flags(self._name, names) if len(places) > 1 else None
        texts, cells = [], list[Any]()
        for row in chain(self._sampled, self._rows):
            texts.append(join([row[index] for index in text]))
            own = [row[index] for index in places]
            cells.append(flags.read(own) if flags else own[0] and sys.intern(own[0]))
        if self._sampled and names[0] in cells:
            raise ClueError(
                f"{self._name} seems to have no header: {names[0]!r} in its first row "
                "is one of the labels. Add a first row that names the columns, such as text,label."
            )
        task, labels, note = (
            flags.labels(cells, request)
            if flags
            else labels_of_cells(self._name, names[0], cells, request)
        )
        if not any(labels) and not (request.trained_on and () in labels):
            raise ClueError(f"{self._name} has no rows with a label.")
        columns = replace(
            request.columns,
            text=tuple(self._header[index] for index in text),
            label=None if flags else names[0],
        )
        rows = [*zip(texts, labels, strict=True)]
        return Rows(
            [text for text, label in rows if label is not None],
            [label for label in labels if label is not None],
            columns,
            names if flags else (),
            unlabelled=[text for text, label in rows if text and label is None],
            task=task,
            note=note,
        )

    def texts(self, id_column: str | None) -> Iterator[tuple[str | None, str]]:
        """Return each row's id, if a column is named for it, and its text."""
        id_index = self._finder.named(id_column) if id_column else None
        text = self._text_columns(
            [] if id_index is None or self._request.columns.text else [id_index]
        )
        return (
            (None if id_index is None else row[id_index], join([row[index] for index in text]))
            for row in chain(self._sampled, self._rows)
        )

    def _text_columns(self, taken: list[int]) -> list[int]:
        found = self._finder.texts(self._request, taken)
        names, trained = [self._header[index] for index in found], self._request.trained_on
        if (
            trained
            and len(found) < len(trained.text)
            and trained.field == self._request.columns.field
        ):
            log.warning(
                "The model was trained on %s, but only %s is read from %s.",
                listing(trained.text),
                listing(names),
                self._name,
            )
        return found

    def _sample(self) -> list[list[str]]:
        if not self._sampled:
            self._sampled.extend(islice(self._rows, _SAMPLE_ROWS))
        return self._sampled

    def _checked(self, records: Iterator[Record]) -> Iterator[list[str]]:
        width = len(self._header)
        named = max(index for index, name in enumerate(self._header) if name) + 1
        for number, cells in records:
            row = [cell and cell.strip() for cell in cells]
            if row == self._header or (width > 1 and not any(row)):
                continue  # joined files repeat the header
            if any(row[named:]):
                raise ClueError(
                    f"{self._name}, line {number}: {len(row)} cells under a header of {named}, "
                    f"{listing(self._header[:named])}. The header must be the first row, and a "
                    "text that holds the separator must be in quotes."
                )
            yield row + [""] * (width - len(row))
