"""The records of a delimited text file."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from clue_tf.errors import ClueError
from clue_tf.files import display_name, read_lines

ENCODING_ADVICE = ", or name its encoding with --encoding, such as cp1252 or utf-16"
_DELIMITERS = ",;\t"

Record = tuple[int, list[str]]


def read_records(path: Path, encoding: str, *, numbered: bool = False) -> Iterator[Record]:
    """Yield each record's first line number and its cells, exactly as written.

    The delimiter is the comma, semicolon or tab that the first line has most of or, if each record
    is `numbered`, the one after its number.
    """
    lines = read_lines(path, encoding, advice=ENCODING_ADVICE)
    leading = []
    for line in lines:
        leading.append(line)
        if line.strip():
            break
    if leading and "\0" in leading[-1]:
        raise ClueError(
            f"{display_name(path)} is not {encoding} text. Save it as UTF-8{ENCODING_ADVICE}."
        )
    first_line = "".join(leading)
    if numbered:
        delimiter = next((mark for mark in first_line.lstrip() if mark in _DELIMITERS), ",")
    else:
        delimiter = max(_DELIMITERS, key=first_line.count)
    csv.field_size_limit(2**31 - 1)  # the default refuses a text of over 128 KiB
    reader = csv.reader(
        chain(leading, lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ClueError(
            f"{display_name(path)}, line {number}: a quoted cell is not closed properly. A cell "
            'that starts with a quote must end with one, and quotes inside it are doubled ("").'
        ) from error
