"""Two stray quotes in a CSV file, which make one cell of all the rows between them."""

import logging
import re
from collections.abc import Iterator, Sequence

from clue_tf.datasets.adapters.records import Record
from clue_tf.datasets.sheet import SAMPLE_ROWS, look_ahead
from clue_tf.errors import ClueError

log = logging.getLogger(__name__)

_DIGITS = re.compile(r"\d+")


def without_joined_rows(
    name: str, records: Iterator[Record], delimiter: str, *, is_piped: bool
) -> Iterator[Record]:
    """Split the cells that stray quotes made of several rows, or refuse the file.

    Such a cell differs from a text of several lines in that each of its lines is a whole row. The
    rows are split again if the file quotes nothing else. A file with other quoting was written by
    a program, so either reading may be right, and it is refused.
    """
    sample: list[Record] = []
    if not is_piped:
        sample, records = look_ahead(records, SAMPLE_ROWS)
    usual = _UsualCells(delimiter)
    for record in sample:
        usual.add(record[1])
    for seen, (number, cells) in enumerate(records):
        if is_piped and seen < SAMPLE_ROWS:
            usual.add(cells)
        if "\n" not in "".join(cells):  # as in nearly every row, which must pass quickly
            yield number, cells
            continue
        if (found := _lines_as_rows(cells, delimiter)) is None:
            if count := usual.rows_inside(cells):
                raise _joined_rows(name, number, count)
            yield number, cells
            continue
        text, rows = found
        if not usual.has_quoting and usual.fit(rows, text, in_form_only=True):
            log.warning("%s, line %d: a stray quote is read as part of the text.", name, number)
            yield from enumerate(rows, number)
        elif usual.has_quoting and usual.fit(rows, text, in_form_only=False):
            raise _joined_rows(name, number, len(rows))
        else:
            yield number, cells


def _joined_rows(name: str, number: int, count: int) -> ClueError:
    return ClueError(
        f"{name}, line {number}: a stray quote seems to join {count} rows. Part them or, if they "
        "are one text, save the file as xlsx or JSON Lines."
    )


def _lines_as_rows(cells: Sequence[str], delimiter: str) -> tuple[int, list[list[str]]] | None:
    """The place of a cell of several lines, and the rows that those would be without quoting."""
    places = [place for place, cell in enumerate(cells) if "\n" in cell]
    if len(places) != 1 or len(cells) == 1 or '"' in cells[places[0]]:
        return None
    [place] = places
    written = delimiter.join([*cells[:place], f'"{cells[place]}"', *cells[place + 1 :]])
    rows = [line.split(delimiter) for line in re.split(r"\r?\n", written) if line.strip()]
    return (place, rows) if all(len(row) == len(cells) for row in rows) else None


class _UsualCells:
    """What the columns hold in the file's first rows."""

    def __init__(self, delimiter: str) -> None:
        self.has_quoting = False
        self._delimiter, self._rows = delimiter, list[Sequence[str]]()
        self._cells: dict[tuple[int, bool], set[str]] = {}

    def add(self, cells: Sequence[str]) -> None:
        if _lines_as_rows(cells, self._delimiter) is None:
            line = "".join(cells)
            self.has_quoting |= self._delimiter in line or "\n" in line
        self._rows.append(cells)
        self._cells.clear()

    def fit(self, rows: list[list[str]], text: int, *, in_form_only: bool) -> bool:
        """Whether most cells that the quotes enclose, beside the text, are usual in their column.

        With `in_form_only` any number is like another, as ids and dates are.
        """
        enclosed = [
            (column, cell.strip())
            for number, row in enumerate(rows)
            for column, cell in enumerate(row)
            if (column < text and number > 0) or (column > text and number < len(rows) - 1)
        ]
        fitting = [
            _form(cell, in_form_only) in self._column(column, in_form_only)
            for column, cell in enclosed
            if cell
        ]
        # An empty cell is no evidence, since a line of a letter often ends in a comma.
        return 2 * sum(fitting) > len(fitting) and 2 * len(fitting) >= len(rows) - 1

    def rows_inside(self, cells: Sequence[str]) -> int:
        """How many rows a cell seems to hold, if a spreadsheet has since saved it in other columns.

        Each line but the last then ends in a comma and a label, or each but the first starts so.
        """
        for place, cell in enumerate(cells):
            if cell.count("\n") < 2:
                continue
            lines = [line.split(",") for line in cell.splitlines()]
            if min(map(len, lines[1:-1]), default=0) < 2:
                continue
            ends, starts = {line[-1] for line in lines[:-1]}, {line[0] for line in lines[1:]}
            others = (self._column(x, False) for x in range(len(cells)) if x != place)
            words = [each for each in (ends, starts) if all(x[:1].isalpha() for x in each)]
            if any(each <= column for column in others for each in words):
                return len(lines)
        return 0

    def _column(self, column: int, in_form_only: bool) -> set[str]:
        key = column, in_form_only
        if key not in self._cells:
            cells = (row[column].strip() for row in self._rows if column < len(row))
            self._cells[key] = {_form(cell, in_form_only) for cell in cells}
        return self._cells[key]


def _form(cell: str, in_form_only: bool) -> str:
    return _DIGITS.sub("0", cell) if in_form_only else cell
