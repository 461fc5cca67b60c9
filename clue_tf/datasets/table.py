"""A user's table, of any format."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from clue_tf.datasets.adapters import sheet_of
from clue_tf.datasets.columns import Header
from clue_tf.datasets.corpus import Request, join
from clue_tf.datasets.header import spill_error
from clue_tf.datasets.sheet import Row, Spilled
from clue_tf.datasets.text_columns import check_is_header, text_columns
from clue_tf.errors import listing

log = logging.getLogger(__name__)


class Table:
    """The header of whatever the adapters read, and its rows to be read once."""

    def __init__(self, source: Any, request: Request) -> None:
        self.request, self.sheet = request, sheet_of(source, request)
        self.name, self.header = self.sheet.name, Header(self.sheet, request)
        self._text: list[int] = []

    @property
    def text_columns(self) -> tuple[str, ...]:
        return tuple(self.header.names[index] for index in self._text)

    @property
    def layout(self) -> str:
        return f"{self.sheet.format}, with the text in {listing(self.text_columns)}"

    def choose_text(self, taken: list[int], *, is_labelled: bool = True) -> None:
        self._text = text_columns(self.header, taken, is_labelled=is_labelled)

    def rows(self) -> Iterator[Row]:
        """Cells past the header can only be the rest of a text if the last column is the text."""
        names = self.header.names
        last = max((index for index, name in enumerate(names) if name), default=0)
        has_warned = False
        for row in self.sheet.rows:
            if isinstance(row, Spilled) and not has_warned:
                if last not in self._text:
                    raise spill_error(row, names)
                problem, has_warned = row.problem, True
                log.warning(
                    "%s. Cells that spilled past the header are joined to the text.", problem
                )
            yield row

    def texts(self, id_columns: Sequence[str] = ()) -> Iterator[tuple[list[str], str]]:
        """Each row's ids and its text, whatever the row holds."""
        ids = [self.header.named(name) for name in id_columns]
        self.choose_text([] if self.request.columns.text else ids, is_labelled=False)
        if self.request.header and not self.sheet.is_typed:
            check_is_header(self.header, self._text)
        return (([row[index].strip() for index in ids], self.text_of(row)) for row in self.rows())

    def text_of(self, row: Row) -> str:
        return join([row[index].strip() for index in self._text])
