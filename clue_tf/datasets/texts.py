"""The texts to predict: one for each row of the input, in order."""

import logging
from collections.abc import Sequence
from pathlib import Path

from clue_tf.datasets.adapters import is_table_folder
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.folders import is_numbered, texts_in
from clue_tf.datasets.sources import parts_of, read_file
from clue_tf.datasets.table import Texts, table_or_lines
from clue_tf.files import display_name

log = logging.getLogger(__name__)


def read_texts(source: Path, request: Request, id_columns: Sequence[str]) -> Texts:
    """Read tables, a folder with a text in each file, or any other file with a text a line.

    A row has an id for each of `id_columns` or else, if `has_path_ids`, its file's path.
    """
    paths = [*map(Path, parts_of(source))]
    path_ids = len(id_columns) or int(has_path_ids(source, request))
    first = _texts(paths[0], request, id_columns, path_ids)  # so that errors precede any output

    def every_file() -> Texts:
        for number, path in enumerate(paths):
            layout, texts = _texts(path, request, id_columns, path_ids) if number else first
            rows = empty = 0
            for ids, text in texts:
                rows += 1
                empty += not text.strip()
                yield ids, text
            counts = f"{rows:,} {'row' if rows == 1 else 'rows'}, {empty:,} empty"
            log.info("Read %s as %s: %s.", display_name(path), layout, counts)

    return every_file()


def has_path_ids(source: Path, request: Request) -> bool:
    """Whether every text is a file in a folder."""
    return all(_is_folder_of_texts(Path(part)) for part in parts_of(source))


def _is_folder_of_texts(path: Path) -> bool:
    return path.is_dir() and not is_table_folder(path)


def _texts(
    path: Path, request: Request, id_columns: Sequence[str], path_ids: int
) -> tuple[str, Texts]:
    if _is_folder_of_texts(path):
        files = texts_in(path, request)
        texts = (([name] * path_ids, request.select_field(path, parts)) for name, parts in files)
        return "a text a file", texts
    if not id_columns and is_numbered(path, request):
        rows = read_file(path, request)
        return rows.layout, (([], text) for text in rows.texts)
    return table_or_lines(path, request, id_columns)
