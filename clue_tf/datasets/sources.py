"""Reading whatever a SOURCE names: a named data set, `tfds:NAME`, a file or a folder."""

import logging
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clue_tf.datasets.catalog import CATALOG
from clue_tf.datasets.class_folders import class_folder_split, read_class_folders, texts_in
from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.fetch import by_hand, fetch_split
from clue_tf.datasets.folder import (
    CLASSES,
    LAYOUT,
    is_numbered,
    is_split_file,
    read_split_file,
    split_file,
)
from clue_tf.datasets.formats import is_fasttext, is_table, suffix
from clue_tf.datasets.records import ENCODING_ADVICE
from clue_tf.datasets.table import Table
from clue_tf.datasets.tfds import UnavailableError, read_tfds
from clue_tf.errors import ClueError, nearest
from clue_tf.files import STANDARD_INPUT, read_lines
from clue_tf.tasks import MULTI_LABEL

log = logging.getLogger(__name__)

_SAMPLE = Path(__file__).with_name("sample")
_TFDS = "tfds:"


def short_name(source: str) -> str:
    """A name for the source that can serve as a folder's."""
    if source.startswith(_TFDS):
        return source.removeprefix(_TFDS).replace("/", "-").replace(":", "-")
    return Path(os.path.abspath(source)).name.lstrip(".").split(".")[0] or "data"  # noqa: PTH100


def local_copy(name: str) -> Path | None:
    """The folder that CLUE_DATA holds for this name, if any."""
    if not (root := os.environ.get("CLUE_DATA")):
        return None
    if not Path(root).expanduser().is_dir():
        raise ClueError(f"CLUE_DATA is set to {root!r}, which is not a folder.")
    folder = Path(root).expanduser() / name
    return folder if folder.is_dir() else None


def read_training_rows(source: str, request: Request) -> Rows:
    """Read a file, or the training split of any other source."""
    return _of_task(_read_required(source, "train", request), request)


def read_test_rows(source: str, request: Request) -> Rows:
    """Read a file, or the test split of any other source."""
    rows = _of_task(_read_required(source, "test", request), request)
    if rows.unlabelled:
        log.warning("%s: left out %s rows that have no label.", source, f"{len(rows.unlabelled):,}")
    return rows


def read_own_test_split(source: str, request: Request) -> Rows | None:
    """Read the test split that comes with a training source, if there is one."""
    rows = None if _file(source) else _read_split(source, "test", request)
    return rows and _of_task(rows, request)


def read_unlabelled(
    path: Path, request: Request, id_column: str | None
) -> Iterator[tuple[str | None, str]]:
    """Stream (id, text) from a table, a folder of files, or any other file with a text a line."""
    if path.is_dir():
        return texts_in(path, request.encoding)
    if not id_column and _is_split_file(path, request):
        return ((None, text) for text in _read_file(path, request).texts)
    if is_table(path) or is_fasttext(path, request.encoding) or id_column or request.columns.text:
        return Table(path, request).texts(id_column)
    lines = read_lines(path, request.encoding, advice=ENCODING_ADVICE)
    return ((None, line.rstrip("\r\n")) for line in lines)


def _of_task(rows: Rows, request: Request) -> Rows:
    """Record the task, and give it to the sources that can hold only one label a row."""
    if request.columns.multi_label and rows.task is not MULTI_LABEL:
        labels, note = (
            [*map(MULTI_LABEL.label_of, rows.labels)],
            "A text can have any number of labels.",
        )
        rows = replace(rows, labels=labels, task=MULTI_LABEL, note=note)
    multi_label = rows.task is MULTI_LABEL or request.columns.multi_label
    return replace(rows, columns=replace(rows.columns, multi_label=multi_label))


def _read_required(source: str, split: str, request: Request) -> Rows:
    if path := _file(source):
        return _read_file(path, request)
    if rows := _read_split(source, split, request):
        return rows
    if (folder := Path(source).expanduser()) == class_folder_split(folder, "train"):
        return read_class_folders(folder, request)  # its classes are not divided into splits
    raise ClueError(
        f"{source} has no {split} split. A data folder holds a folder for each class, or {LAYOUT}."
    )


def _file(source: str) -> Path | None:
    path = Path(source).expanduser()
    is_file = path == STANDARD_INPUT or (path.exists() and not path.is_dir())
    return path if is_file and source not in CATALOG else None


def _is_split_file(path: Path, request: Request) -> bool:
    is_text = not is_table(path) or suffix(path) in (".csv", ".tsv")
    return is_text and is_split_file(path, request.encoding)


def _read_file(path: Path, request: Request) -> Rows:
    if _is_split_file(path, request):
        return _unescaped(read_split_file(path, request), path.absolute().parent.name)
    return Table(path, request).labelled_rows()


def _read_split(source: str, split: str, request: Request) -> Rows | None:
    if source.startswith(_TFDS):
        return read_tfds(source.removeprefix(_TFDS), split, request)
    if source in CATALOG:
        rows = _read_named(source, split, request)
        official = CATALOG[source].rows[split]
        if len(rows or ()) < official:
            log.warning(
                "This copy of %s has %s of the official %s %s rows, so results are not "
                "comparable with published ones.",
                *(source, f"{len(rows or ()):,}", f"{official:,}", split),
            )
        return rows
    path = Path(source).expanduser()
    if folder := (path if path.is_dir() else local_copy(source)):
        return _read_folder(folder, split, request)
    raise ClueError(
        f"{source!r} is not a file, a folder or a named data set. "
        f"The nearest named sets are {nearest(source, CATALOG)}."
    )


def _read_folder(folder: Path, split: str, request: Request) -> Rows | None:
    name = folder.absolute().name
    if (path := split_file(folder, split)) is None:
        found = None if split_file(folder, "train") else class_folder_split(folder, split)
        return read_class_folders(found, request) if found else None
    classes = CATALOG[name].classes if name in CATALOG else ()
    if not (classes or (folder / CLASSES).is_file() or is_numbered(path, request.encoding)):
        return Table(path, request).labelled_rows()
    return _unescaped(read_split_file(path, request, classes), name)


def _read_named(name: str, split: str, request: Request) -> Rows | None:
    named = CATALOG[name]
    if folder := local_copy(name):
        return _read_folder(folder, split, request)
    if name == "sample":
        return Table(_SAMPLE / f"{split}.csv", replace(request, encoding="utf-8")).labelled_rows()
    if named.tfds:
        try:
            rows = read_tfds(named.tfds, split, request, named.classes)
            return rows and _unescaped(rows, name)
        except UnavailableError as error:
            if not named.archive:
                raise ClueError(f"{error} {by_hand(name)}") from error
            log.warning("%s Using the authors' archive instead.", error)
    path = fetch_split(name, named, split)
    return _unescaped(
        read_split_file(path, replace(request, encoding="utf-8"), named.classes), name
    )


def _unescaped(rows: Rows, name: str) -> Rows:
    """Undo, in place, the backslash escapes that the published files of a named set have."""
    escapes = CATALOG[name].escapes if name in CATALOG else {}
    for escape, meaning in escapes.items():
        for index, text in enumerate(rows.texts):
            rows.texts[index] = text.replace(escape, meaning)
    return rows
