"""CSV, TSV and other delimited text."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters.records import HEADER_WITHIN, Record, header_names, sheet_of_records
from clue_tf.datasets.adapters.stray_quotes import without_joined_rows
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet
from clue_tf.datasets.usual_names import Names, count_names
from clue_tf.errors import ClueError
from clue_tf.files import ENCODING_ADVICE, display_name, read_lines
from clue_tf.limits import LONGEST_TEXT

log = logging.getLogger(__name__)

# These placeholders are halves of surrogate pairs, which no decoded text holds.
_NO_DELIMITER, _LONE_RETURN = "\ud800", "\ud801"
_INNER_RETURN = re.compile(r"\r(?!\r*\n?\Z)")
_FORMATS = {"\t": "TSV", ",": "CSV", _NO_DELIMITER: "one column"}


def read_records(path: Path, encoding: str) -> Iterator[Record]:
    """Read a file whose records start with a class number, so that the delimiter comes next."""
    lines = read_lines(path, encoding)
    first = _leading(path, encoding, lines, (), 1)
    delimiter = next((mark for mark in "".join(first).lstrip() if mark in ",;\t"), ",")
    return _records(path, chain(first, lines), delimiter)


def read(path: Path, request: Request) -> Sheet:
    """The delimiter is the one that a `sep=` line names, or that of the line which holds the usual
    names of columns, or else the one that most lines have.
    """
    name, encoding, names = display_name(path), request.encoding, header_names(request)
    lines, is_piped = read_lines(path, encoding), not path.is_file()
    leading = _leading(path, encoding, lines, names, HEADER_WITHIN)
    if stated := re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(leading[:1])):
        delimiter = stated[1]
        leading[0] = "\n"  # a blank line in its place keeps the others' numbers
    else:
        delimiter = _delimiter(leading, names)
    kind, lines = _FORMATS.get(delimiter, f"CSV with {delimiter!r}"), chain(leading, lines)
    records: Iterator[Record]
    if delimiter in "\t|" and not is_piped and not _uses_quotes(path, encoding, delimiter):
        kind += " without quoting"
        records = enumerate((_split(line, delimiter) for line in lines), 1)
    else:
        records = _records(path, lines, delimiter)
        records = without_joined_rows(name, records, delimiter, is_piped=is_piped)
    return replace(sheet_of_records(name, kind, records, request, delimiter), is_piped=is_piped)


def _leading(path: Path, encoding: str, lines: Iterator[str], names: Names, most: int) -> list[str]:
    """The lines up to the first that holds one of `names`, or `most` lines that are not blank."""
    leading, filled = [], 0
    for line in lines:
        if "\0" in line and not filled:
            raise ClueError(
                f"{display_name(path)} is not {encoding} text. Save it as UTF-8{ENCODING_ADVICE}."
            )
        leading.append(line)
        filled += bool(line.strip())
        if filled == most or any(count_names(line.split(mark), names) for mark in "\t;,|"):
            break
    return leading


def _delimiter(leading: list[str], names: Names) -> str:
    def in_header(mark: str) -> tuple[int, int]:
        header = "".join(leading[-1:])
        return count_names(header.split(mark), names), header.count(mark)

    def in_rows(mark: str) -> tuple[float, int]:
        widths = [len(cells) for cells in _reader(leading, mark, strict=False) if cells]
        wide = Counter(width for width in widths if width > 1)
        return wide.total() / max(len(widths), 1), max(wide.values(), default=0)

    # A tie goes to the mark that is least likely to be part of a text.
    named, count = in_header(delimiter := max("\t;,|", key=in_header))
    if named:
        return delimiter if count else _NO_DELIMITER
    delimiter = max("\t;,", key=in_rows)
    return delimiter if in_rows(delimiter)[0] > 0.5 else _NO_DELIMITER


def _reader(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Any:
    csv.field_size_limit(LONGEST_TEXT)  # the default refuses a text of over 128 KiB
    # The reader would end a record at a lone carriage return, which pandas leaves unquoted.
    marked = (_INNER_RETURN.sub(_LONE_RETURN, line) if "\r" in line else line for line in lines)
    return csv.reader(marked, delimiter=delimiter, strict=strict, skipinitialspace=True)


def _split(line: str, delimiter: str) -> list[str]:
    return line.split(delimiter) if line.strip("\r\n") else []


def _records(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Record]:
    reader, number, name = _reader(lines, delimiter), 1, display_name(path)
    is_unchecked = delimiter == "\t" and not path.is_file()
    try:
        for cells in reader:
            if is_unchecked and any("\t" in cell and "\n" in cell for cell in cells):
                raise ClueError(
                    f"{name}, line {number}: a quote seems to join several rows. Name a file "
                    "instead, so that its quotes can be told from its texts."
                )
            yield number, [cell.replace(_LONE_RETURN, "\r") for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise ClueError(
                f"{name}, line {number}: a cell is over the limit of {LONGEST_TEXT:,} characters. "
                "Is its quote closed?"
            ) from error
        raise ClueError(
            f"{name}, line {number}: a quoted cell is not closed properly. A cell "
            'that starts with a quote must end with one, and quotes inside it are doubled ("").'
        ) from error


def _uses_quotes(path: Path, encoding: str, delimiter: str) -> bool:
    """Whether quotes in a TSV enclose cells, as from Excel or pandas, or are text, as in a dump.

    Each record with a quote is evidence for one reading, and the majority wins.
    """
    raw: list[str] = []  # the lines of one record

    def lines() -> Iterator[str]:
        for line in read_lines(path, encoding):
            raw.append(line)
            yield line

    quoted, stray, joined = 0, 0, 0
    try:
        for number, cells in enumerate(_reader(lines(), delimiter)):
            if len(raw) > 1 and all(line.count(delimiter) == len(cells) - 1 > 0 for line in raw):
                joined += 1  # each of its lines is a whole row
            elif '"' in raw[0]:
                needing = [cell for cell in cells if {'"', "\n", _LONE_RETURN, delimiter} & {*cell}]
                as_written = raw[0].rstrip("\r\n").split(delimiter)
                if any('"' in cell and cell in map(str.lstrip, as_written) for cell in needing):
                    stray += 1
                else:
                    quoted += bool(needing) or not number
            raw.clear()
    except csv.Error:
        return quoted > stray
    if joined > quoted == stray == 0:
        log.warning("%s: a quote would join several whole rows, so quotes are read as text.", path)
    return quoted >= stray + joined
