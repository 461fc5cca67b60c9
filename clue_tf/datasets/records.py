"""The records of a delimited text file."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from clue_tf.datasets.header import HEADER_WITHIN, Names, Record, count_names
from clue_tf.errors import ClueError
from clue_tf.files import display_name, read_lines
from clue_tf.limits import LONGEST_TEXT

ENCODING_ADVICE = ", or name its encoding with --encoding, such as cp1252 or utf-16"
_DELIMITERS = ",;\t"


def read_records(
    path: Path, encoding: str, *, numbered: bool = False, names: Names = ()
) -> Iterator[Record]:
    """Yield each record's first line number and its cells, exactly as written.

    The delimiter is a comma, semicolon or tab: that of the first line to hold one of the column
    `names` or, if each record is `numbered`, the one after its number.
    """
    lines = read_lines(path, encoding, advice=ENCODING_ADVICE)
    leading, filled, named = [], [], False
    for line in lines:
        if "\0" in line:
            raise ClueError(
                f"{display_name(path)} is not {encoding} text. Save it as UTF-8{ENCODING_ADVICE}."
            )
        leading.append(line)
        filled += [line] * bool(line.strip())
        named = any(count_names(line.split(mark), names) for mark in _DELIMITERS)
        if named or len(filled) == (1 if numbered else HEADER_WITHIN):
            break
    if numbered:
        delimiter = next((mark for mark in "".join(filled).lstrip() if mark in _DELIMITERS), ",")
    elif named:
        delimiter = max(_DELIMITERS, key=filled[-1].count)
    else:
        delimiter = max(_DELIMITERS, key=lambda mark: sum(mark in line for line in filled))
    csv.field_size_limit(LONGEST_TEXT)  # the default refuses a text of over 128 KiB
    reader = csv.reader(
        chain(leading, lines), delimiter=delimiter, strict=True, skipinitialspace=True
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise ClueError(
                f"{display_name(path)}, line {number}: a cell is over the limit of "
                f"{LONGEST_TEXT:,} characters. Is its quote closed?"
            ) from error
        raise ClueError(
            f"{display_name(path)}, line {number}: a quoted cell is not closed properly. A cell "
            'that starts with a quote must end with one, and quotes inside it are doubled ("").'
        ) from error
