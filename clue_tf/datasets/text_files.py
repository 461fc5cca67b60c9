"""The texts of one file or folder, whether or not it has labels: one for each row, in order."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters import has_own_format, is_named_as_table
from clue_tf.datasets.adapters.adapter import text_lines
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.header import count_names
from clue_tf.datasets.table import Table
from clue_tf.datasets.usual_names import likely_names

Texts = Iterator[tuple[list[str], str]]  # each row's ids, and its text


def table_or_lines(
    source: Any, request: Request, id_columns: Sequence[str] = ()
) -> tuple[str, Texts]:
    """How a table or a file with a text a line is read, in words, and its texts."""
    is_named = id_columns or request.columns.text
    if is_named or not isinstance(source, Path) or is_table(source, request):
        table = Table(source, request)
        texts = table.texts(id_columns)
        return table.layout, texts
    lines = text_lines(source, request.encoding)
    return "a text a line", (([], line.rstrip("\r\n")) for line in lines)


def is_table(path: Path, request: Request) -> bool:
    if path.is_dir() or is_named_as_table(path) or has_own_format(path, request):
        return True
    if not (request.header and path.is_file()):
        return False
    # Excel saves a table as .txt. One known name after a comma could still be a sentence.
    line, names = next(text_lines(path, request.encoding), ""), likely_names(request)
    fewest = {"\t": 1, ",": 2, ";": 2}
    return any(
        mark in line and count_names(line.split(mark), names) >= count
        for mark, count in fewest.items()
    )
