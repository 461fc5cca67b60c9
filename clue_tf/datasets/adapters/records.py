"""Making a sheet of the records of CSV or Excel, where any row might be the header."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import multimode

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Row, Sheet, Spilled
from clue_tf.datasets.usual_names import Names, count_names
from clue_tf.errors import ClueError

log = logging.getLogger(__name__)

Record = tuple[int, Sequence[str]]  # the number of its first line, and its cells

HEADER_WITHIN = 20  # rows


def header_names(request: Request) -> Names:
    """The names to look for, in order to tell the header from the other rows."""
    return request.likely_names() if request.header else ()


def sheet_of_records(
    name: str, format_name: str, records: Iterator[Record], request: Request, delimiter: str = ""
) -> Sheet:
    if request.header:
        header, records = _named_columns(name, records, request.likely_names())
    else:
        top = [*islice(records, HEADER_WITHIN)]
        if not (widths := [len(cells) for _, cells in top if cells]):
            raise ClueError(f"{name} is empty.")
        header, records = [str(n + 1) for n in range(max(multimode(widths)))], chain(top, records)
    rows = _of_even_width(name, header, records, delimiter)
    return Sheet(name, format_name, header, rows, is_typed=False)


def _named_columns(
    name: str, records: Iterator[Record], names: Names
) -> tuple[list[str], Iterator[Record]]:
    """The header, and the records below it."""
    top, place = _down_to_header(records, names)
    if not top:
        raise ClueError(f"{name} is empty.")
    number, header = top[place]
    above = sum(_filled(record) > 0 for record in top[:place])
    if above > 1 and len(header) == 1:
        raise ClueError(
            f"{name}, line {number}: {header[0]!r} may be the header or a text. Remove "
            "the lines above it, or add --no-header."
        )
    if above:
        log.warning("%s: took row %d for the header, and left out those above.", name, number)
    return [cell.strip() for cell in header], chain(top[place + 1 :], records)


def _of_even_width(
    name: str, header: list[str], records: Iterator[Record], delimiter: str
) -> Iterator[Row]:
    """The records with the header's width, and without the spaces around their cells."""
    width, blanks = len(header), 0
    named = max((index for index, cell in enumerate(header) if cell), default=0) + 1
    for number, cells in records:
        if not cells or (width > 1 and len(cells) == 1 and not cells[0].strip()):
            # A blank line is an empty cell only in one column, and only if rows follow it.
            if width == 1 or not delimiter:
                blanks += 1
            continue
        if blanks:
            yield from [[""] * width] * blanks
            blanks = 0
        row = [*map(str.strip, cells)]
        if not any(row[named:]):
            yield row[:width] + [""] * (width - len(row))
            continue
        rest = delimiter.join(filter(None, cells[named - 1 :]))
        spilled = Spilled([*row[: named - 1], rest, *[""] * (width - named)])
        spilled.problem = f"{name}, line {number}: {len(cells)} cells under a header of {named}"
        if not delimiter:
            raise spilled.error(header)
        yield spilled


def _down_to_header(records: Iterator[Record], names: Names) -> tuple[list[Record], int]:
    """Read records until the header is known. Return them, and its place among them."""
    top: list[Record] = []
    for record in records:
        if top or _filled(record):
            top.append(record)
        if count_names(record[1], names) and _could_be_below(top[:-1], record, names):
            return top, len(top) - 1
        if len(top) == HEADER_WITHIN:
            break
    # With no known name, a title is a lone cell above a table in which most rows have more.
    wide = [place for place, record in enumerate(top) if _filled(record) > 1]
    is_table = wide and len(wide) > (len(top) - wide[0]) * 0.8
    return top, wide[0] if is_table else 0


def _could_be_below(above: list[Record], header: Record, names: Names) -> bool:
    """A lone known name, such as "comment", may be a label, unless the rows above are narrower."""
    narrower = all(_filled(record) < max(_filled(header), 2) for record in above)
    return narrower or count_names(header[1], names) > 1


def _filled(record: Record) -> int:
    """How many of its cells are not blank."""
    return sum(bool(cell.strip()) for cell in record[1])
