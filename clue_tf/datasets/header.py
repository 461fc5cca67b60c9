"""Making a sheet of bare records, as in CSV or Excel: finding the header, and squaring the rows."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import multimode

from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Row, Sheet, Spilled
from clue_tf.datasets.usual_names import likely_names
from clue_tf.errors import ClueError, listing

log = logging.getLogger(__name__)

Names = Collection[str]  # of columns, in lower case
Record = tuple[int, Sequence[str]]  # the number of its first line, and its cells

HEADER_WITHIN = 20  # rows


def header_names(request: Request) -> Names:
    """The names to look for, in order to tell the header from the other rows."""
    return likely_names(request) if request.header else ()


def sheet_of_records(
    name: str, format_name: str, records: Iterator[Record], request: Request, delimiter: str = ""
) -> Sheet:
    if request.header:
        header, records = _named_columns(name, records, likely_names(request))
    else:
        top = [*islice(records, HEADER_WITHIN)]
        if not (widths := [len(cells) for _, cells in top if cells]):
            raise ClueError(f"{name} is empty.")
        header, records = [str(n + 1) for n in range(max(multimode(widths)))], chain(top, records)
    rows = _squared(name, header, records, delimiter)
    return Sheet(name, format_name, header, rows, is_typed=False)


def _named_columns(
    name: str, records: Iterator[Record], names: Names
) -> tuple[list[str], Iterator[Record]]:
    above, records = _from_the_header(records, names)
    number, header = next(records, (0, None))
    if header is None:
        raise ClueError(f"{name} is empty.")
    if above > 1 and len(header) == 1:
        raise ClueError(
            f"{name}, line {number}: {header[0]!r} may be the header or a text. Remove "
            "the lines above it, or add --no-header."
        )
    if above:
        log.warning("%s: took row %d for the header, and left out those above.", name, number)
    return [cell.strip() for cell in header], records


def _squared(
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
        yield from [[""] * width] * blanks
        blanks, row = 0, [cell.strip() for cell in cells]
        if not any(row[named:]):
            yield row[:width] + [""] * (width - len(row))
            continue
        rest = delimiter.join(filter(None, cells[named - 1 :]))
        spilled = Spilled([*row[: named - 1], rest, *[""] * (width - named)])
        spilled.problem = f"{name}, line {number}: {len(cells)} cells under a header of {named}"
        if not delimiter:
            raise spill_error(spilled, header)
        yield spilled


def spill_error(row: Spilled, header: Sequence[str]) -> ClueError:
    return ClueError(
        f"{row.problem}, {listing(filter(None, header))}. The header must be the first row, "
        "and a text that holds the separator must be in quotes."
    )


def count_names(cells: Iterable[str], names: Names) -> int:
    return len({cell.strip().strip('"').casefold() for cell in cells}.intersection(names))


def _from_the_header(records: Iterator[Record], names: Names) -> tuple[int, Iterator[Record]]:
    """How many rows with content lie above the header, and the records from it on."""
    top: list[Record] = []
    for record in records:
        if top or _filled(record):
            top.append(record)
        if count_names(record[1], names) and _could_be_below(top[:-1], record, names):
            return sum(map(bool, map(_filled, top[:-1]))), chain([record], records)
        if len(top) == HEADER_WITHIN:
            break
    # With no known name, a title is a lone cell above a table in which most rows have more.
    wide = [place for place, record in enumerate(top) if _filled(record) > 1]
    place = wide[0] if wide and len(wide) > (len(top) - wide[0]) * 0.8 else 0
    return sum(map(bool, map(_filled, top[:place]))), chain(islice(top, place, None), records)


def _could_be_below(above: list[Record], header: Record, names: Names) -> bool:
    """A lone known name, such as "comment", may be a label, unless the rows above are narrower."""
    narrower = all(_filled(record) < max(_filled(header), 2) for record in above)
    return narrower or count_names(header[1], names) > 1


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record[1])
