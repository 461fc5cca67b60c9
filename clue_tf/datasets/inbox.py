"""All the texts of a source, with their ids and without their labels."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from clue_tf.datasets import sources
from clue_tf.datasets.adapters import is_table_folder
from clue_tf.datasets.catalog import CATALOG
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.columnar import is_frame
from clue_tf.datasets.corpus import Columns, Request
from clue_tf.datasets.digests import digests
from clue_tf.datasets.folders import is_numbered
from clue_tf.datasets.project import is_project
from clue_tf.datasets.table import Table, is_table
from clue_tf.datasets.texts import read_texts
from clue_tf.errors import ClueError
from clue_tf.limits import LONGEST_TEXT

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inbox:
    name: str
    ids: list[str]  # of the id column, or a file's path, or else the row's number
    texts: list[str]
    columns: Columns

    def sample(self, most: int, seed: int) -> list[str]:
        """Texts that differ and are not empty. Their order is random, and not that of the rows."""
        _, rows = np.unique(digests(self.texts, salt=seed), return_index=True)
        return [self.texts[row] for row in rows.tolist() if self.texts[row].strip()][:most]


def read_inbox(source: sources.Source, request: Request) -> Inbox:
    """Read a list of texts, or any source. `request.extras` may name the column of ids."""
    if _is_list_of_texts(source):
        name, found = "the texts", [(_listed(source), request.columns)]
    else:
        name = sources.short_name(sources.name_of(source))
        found = [_read(part, request) for part in sources.parts_of(source)]
    rows = [row for own, _ in found for row in own]
    if any(len(text) > LONGEST_TEXT for _, text in rows):
        raise ClueError(f"A text is over the limit of {LONGEST_TEXT:,} characters.")
    ids = [well_formed(own[0]) if own else str(number) for number, (own, _) in enumerate(rows, 1)]
    return Inbox(name, ids, [well_formed(text) for _, text in rows], found[0][1])


_Found = tuple[list[tuple[list[str], str]], Columns]  # each row's ids and text, and their columns


def _read(part: Any, request: Request) -> _Found:
    ids = [request.extras["id"]] if request.extras.get("id") else []
    if table := table_in(part, request):
        texts = [*table.texts(ids)]
        log.info("Read %s as %s: %s rows.", table.name, table.layout, f"{len(texts):,}")
        return texts, Columns(request.columns.field, table.text_columns)
    if part not in CATALOG and _has_only_texts(path := Path(part).expanduser()):
        return [*read_texts(path, request, ids)], request.columns
    rows = sources.read_training_rows(part, replace(request, extras={}).naming(()))
    return [([], text) for text in (*rows.texts, *rows.unlabelled)], request.columns


def table_in(part: Any, request: Request) -> Table | None:
    """One part of a source as a table, if it is a DataFrame or a file that has columns."""
    if is_frame(part):
        return Table(part, request)
    path = Path(part).expanduser()
    if part in CATALOG or not path.is_file() or is_numbered(path, request):
        return None
    return Table(path, request) if request.columns.text or is_table(path, request) else None


def _has_only_texts(path: Path) -> bool:
    """False for a data set's name, and for a folder that is laid out as a labelled data set."""
    if not path.is_dir():
        return path.exists() or str(path) == "-"
    return is_table_folder(path) or not (is_project(path) or any(path.glob("train*")))


def _is_list_of_texts(source: sources.Source) -> bool:
    """Rather than one of sources, in which every item names something."""
    if isinstance(source, str | os.PathLike) or is_frame(source):
        return False
    if not isinstance(source, list | tuple):
        return True
    return not source or not all(map(_names_something, source))


def _names_something(item: Any) -> bool:
    if not isinstance(item, str):
        return is_frame(item) or isinstance(item, os.PathLike)
    if item == "-" or item in CATALOG or item.startswith("tfds:"):
        return True
    # A mistyped file's name should get an error, and a text has spaces or no such ending.
    looks_like_a_file = " " not in item and Path(item).suffix[1:].isalpha()
    return looks_like_a_file or os.path.exists(os.path.expanduser(item))  # noqa: PTH110, PTH111


def _listed(texts: Any) -> list[tuple[list[str], str]]:
    rows = [(list[str](), text) for text in texts]
    for position, (_, text) in enumerate(rows):
        if not isinstance(text, str):
            raise TypeError(f"Text {position} is {text!r:.60}, not a string.")
    return rows
