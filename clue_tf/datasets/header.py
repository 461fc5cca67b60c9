"""A table's records, and telling its header from a title above it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

Names = Collection[str]  # of columns, in lower case
Record = tuple[int, Sequence[str]]  # the number of its first line, and its cells

HEADER_WITHIN = 20  # rows


class _Missing(str):
    pass


MISSING = _Missing()  # the empty cell that stands for a null, in the formats that have one


class Nested(str):
    """A cell that held an object, as JSON."""


class Sheet(NamedTuple):
    format: str
    records: Iterator[Record]
    is_typed: bool = False  # then the first record is the header, and the others have its width
    delimiter: str = ""


def count_names(cells: Iterable[str], names: Names) -> int:
    return len({cell.strip().strip('"').casefold() for cell in cells}.intersection(names))


def from_the_header(records: Iterator[Record], names: Names) -> tuple[int, Iterator[Record]]:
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
