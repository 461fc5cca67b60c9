"""The texts to predict: one for each row of the input, in order."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from clue_tf.datasets.class_folders import texts_in
from clue_tf.datasets.columns import likely_names
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.folder import is_split_file
from clue_tf.datasets.formats import is_fasttext, is_table
from clue_tf.datasets.header import count_names
from clue_tf.datasets.records import ENCODING_ADVICE
from clue_tf.datasets.sources import parts_of, read_file
from clue_tf.datasets.table import Table
from clue_tf.files import display_name, read_lines

log = logging.getLogger(__name__)

Texts = Iterator[tuple[list[str], str]]  # each row's ids, and its text


def read_texts(source: Path, request: Request, id_columns: Sequence[str]) -> Texts:
    """From tables, a folder of files, or any other file with a text a line."""
    paths = [*map(Path, parts_of(source))]
    first = _texts(paths[0], request, id_columns)  # so that its errors come before any output

    def every_file() -> Texts:
        for number, path in enumerate(paths):
            layout, texts = _texts(path, request, id_columns) if number else first
            rows = empty = 0
            for ids, text in texts:
                rows, empty = rows + 1, empty + (not text.strip())
                yield ids, text
            name, counts = display_name(path), f"{rows:,} row{'s' * (rows != 1)}, {empty:,} empty"
            log.info("Read %s as %s: %s.", name, layout, counts)

    return every_file()


def _texts(path: Path, request: Request, id_columns: Sequence[str]) -> tuple[str, Texts]:
    if path.is_dir():
        return "a text a file", (([name], text) for name, text in texts_in(path, request.encoding))
    if not id_columns and is_split_file(path, request.encoding):
        rows = read_file(path, request)
        return rows.layout, (([], text) for text in rows.texts)
    is_named = id_columns or request.columns.text
    if (
        is_named
        or is_table(path)
        or is_fasttext(path, request.encoding)
        or _has_header(path, request)
    ):
        texts = (table := Table(path, request)).texts(id_columns)
        return table.layout, texts
    lines = read_lines(path, request.encoding, advice=ENCODING_ADVICE)
    return "a text a line", (([], line.rstrip("\r\n")) for line in lines)


def _has_header(path: Path, request: Request) -> bool:
    """Excel saves a table as .txt. One known name after a comma could still be a sentence."""
    if not (request.header and path.is_file()):
        return False
    line, names = (
        next(read_lines(path, request.encoding, advice=ENCODING_ADVICE), ""),
        likely_names(request),
    )
    return any(
        mark in line and count_names(line.split(mark), names) > (mark != "\t") for mark in "\t,;"
    )
