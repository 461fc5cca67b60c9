"""The texts to predict: one for each row of the input, in order."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters import arrow, is_table_folder
from clue_tf.datasets.adapters.parts import parts_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.folders import is_numbered, texts_in
from clue_tf.datasets.sources import parts_of, read_file
from clue_tf.datasets.table import Texts, table_or_lines
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix, display_name, open_bytes

log = logging.getLogger(__name__)


def read_texts(
    source: Path, request: Request, id_columns: Sequence[str], kept_columns: Sequence[str] = ()
) -> Texts:
    """Read tables, a folder with a text in each file, or any other file with a text a line.

    A row has an id for each of `id_columns` or else, if `has_path_ids`, its file's path. Its
    cells of the `kept_columns` follow.
    """
    paths = [*map(Path, parts_of(source))]
    path_ids = len(id_columns) or int(has_path_ids(source, request))
    read = partial(_texts, request, id_columns, kept_columns, path_ids)
    first = read(paths[0])  # so that errors precede any output

    def every_file() -> Texts:
        for number, path in enumerate(paths):
            layout, texts = read(path) if number else first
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


def rows_expected(source: Path) -> int | None:
    """About how many rows there are, if a quick look can tell."""
    counts = [_rows_in(file) for file in _files_of_tables(source)]
    return None if None in counts else sum(filter(None, counts)) or None


def arrow_types(source: Path) -> dict[str, Any]:
    """The `arrow.plain_types` of the source's first file."""
    first = next(_files_of_tables(source), None)
    return arrow.plain_types(first) if first and content_suffix(first) == ".parquet" else {}


def _files_of_tables(source: Path) -> Iterator[Path]:
    """Without pipes, which a look ahead would use up, and without empty files."""
    for path in map(Path, parts_of(source)):
        parts = parts_in(path) if path.is_dir() else None
        yield from (
            x for x in (parts.files if parts else [path]) if x.is_file() and x.stat().st_size
        )


def _rows_in(file: Path) -> int | None:
    suffix = content_suffix(file)
    if suffix == ".parquet":
        return arrow.rows_in_parquet(file)
    if suffix not in (".csv", ".tsv", ".txt", ".jsonl", ".ndjson"):
        return None
    with open_bytes(file) as stream:
        return sum(block.count(b"\n") for block in iter(partial(stream.read, 2**20), b""))


def _is_folder_of_texts(path: Path) -> bool:
    return path.is_dir() and not is_table_folder(path)


def _texts(
    request: Request, id_columns: Sequence[str], kept: Sequence[str], path_ids: int, path: Path
) -> tuple[str, Texts]:
    if _is_folder_of_texts(path):
        if kept:
            raise ClueError(f"Each file in {path} is one text, so it has no column {kept[0]!r}.")
        files = texts_in(path, request)
        texts = (([name] * path_ids, request.select_field(path, parts)) for name, parts in files)
        return "a text a file", texts
    if not (id_columns or kept) and is_numbered(path, request):
        rows = read_file(path, request)
        return rows.layout, (([], text) for text in rows.texts)
    return table_or_lines(path, request, id_columns, kept)
