"""Reading whatever a SOURCE names: a named data set, `tfds:NAME`, a file or a folder."""

import glob
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from clue_tf.datasets.catalog import CATALOG, LAYOUT, by_hand, fetch_split, unescaped
from clue_tf.datasets.columnar import is_frame
from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.folders import is_numbered, read_folder, read_numbered, read_other_layouts
from clue_tf.datasets.joining import joined
from clue_tf.datasets.labelled_table import NoLabelsError, read_table
from clue_tf.datasets.several_sources import read_each
from clue_tf.datasets.tfds import UnavailableError, read_tfds
from clue_tf.downloads import is_cached
from clue_tf.errors import ClueError, counted, nearest
from clue_tf.files import STANDARD_INPUT
from clue_tf.text.features import check_has_features

log = logging.getLogger(__name__)

Source = Any  # a name, a path, a pattern or a DataFrame, or a list of those

_SAMPLE = Path(__file__).with_name("sample")
_TFDS = "tfds:"


def short_name(source: str) -> str:
    """A name for the source that can be used as the name of a folder."""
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


def parts_of(source: Source) -> list[Any]:
    """Each DataFrame, name or path. A pattern such as data/*.csv stands for its files."""
    parts: list[Any] = []
    for part in source if isinstance(source, list | tuple) else [source]:
        if is_frame(part):
            parts.append(part)
        elif not isinstance(part, str | os.PathLike):
            raise ClueError(f"A source is a path, a name or a DataFrame, not {part!r:.60}.")
        elif not _is_pattern(os.fspath(part)):
            parts.append(os.fspath(part))
        elif found := sorted(glob.glob(str(Path(part).expanduser()), recursive=True)):  # noqa: PTH207
            parts += found
        else:
            raise ClueError(f"No file matches {part}.")
    if not parts:
        raise ClueError("The list of sources is empty.")
    return parts


def _is_pattern(source: str) -> bool:
    is_name = source.startswith(_TFDS) or Path(source).expanduser().exists()
    return not is_name and bool({*"*?["} & {*source})


def paths_of(*sources: Source | None) -> list[str]:
    """The names and paths in the sources, without any DataFrames."""
    parts = (part for source in sources if source is not None for part in parts_of(source))
    return [part for part in parts if isinstance(part, str)]


def name_of(source: Source) -> str:
    if source is None:  # as when a model is trained from the names of its classes alone
        return "classes"
    return " + ".join(part if isinstance(part, str) else "DataFrame" for part in parts_of(source))


def read_training_rows(source: Source, request: Request) -> Rows:
    """Read tables, or the training split of any other source."""
    return _read_labelled(source, "train", request)


def read_test_rows(source: Source, request: Request) -> Rows:
    """Read tables, or the test split of any other source."""
    rows = _read_labelled(source, "test", request)
    if count := len(rows.unlabelled):
        log.warning("%s: left out %s with no label.", name_of(source), counted(count, "row"))
    return rows


def read_own_test_split(source: Source, request: Request) -> Rows | None:
    """Read the test split that comes with a training source, if there is one."""
    splits = {
        part: _read_split(part, "test", request) for part in paths_of(source) if not _file(part)
    }
    found = {name: rows for name, rows in splits.items() if rows}
    parts = [_with_extras(rows, name, request, is_alone=True) for name, rows in found.items()]
    return joined([f"{name}'s test split" for name in found], parts, request) if found else None


def _read_labelled(source: Source, split: str, request: Request) -> Rows:
    each = parts_of(source)
    names = [*map(name_of, each)]
    found = read_each(each, lambda part, asked: _read_required(part, split, asked), request)
    parts = [
        _with_extras(rows, name, request, is_alone=len(each) == 1)
        for name, rows in zip(names, found, strict=True)
    ]
    rows = joined(names, parts, request)
    has_classes = any(len(label) for label in rows.labels)
    if not (has_classes or request.names_classes or (rows and request.trained_on)):
        raise NoLabelsError(f"{name_of(source)} has no rows with a label.")
    if not any(rows.texts) and not (request.names_classes and rows.unlabelled):
        advice = " Name another column with --text-column." if rows.columns.text else ""
        raise ClueError(f"{name_of(source)} has no text: it is empty in every row.{advice}")
    return rows


def _with_extras(rows: Rows, name: str, request: Request, *, is_alone: bool) -> Rows:
    """Check that the rows have the request's extra columns, and number those that have no ids.

    If there are several sources, such an id starts with the name of the row's source.
    """
    extras = dict(rows.extras)
    for text in rows.texts[:1]:
        check_has_features(text, request.columns.features, name)
    for role, column in request.extras.items():
        if column and role not in extras and rows:
            raise ClueError(f"{name} is no table with a header, so it has no column {column!r}.")
        if not column:
            numbers = extras.get(role, range(1, len(rows) + 1))
            extras[role] = [f"{number}" if is_alone else f"{name}:{number}" for number in numbers]
        extras.setdefault(role, [])
    return replace(rows, extras=extras)


def _read_required(source: Any, split: str, request: Request) -> Rows:
    if is_frame(source):
        return read_table(source, request)
    if path := _file(source):
        return read_file(path, request)
    if (rows := _read_split(source, split, request)) is not None:
        return rows
    # A folder that is not divided into splits is used whole, even for testing.
    if (rows := read_other_layouts(Path(source).expanduser(), None, request)) is not None:
        return rows
    raise ClueError(
        f"{source} has no {split} split. A data folder holds a folder for each class, or {LAYOUT}."
    )


def _file(source: str) -> Path | None:
    path = Path(source).expanduser()
    is_file = path == STANDARD_INPUT or (path.exists() and not path.is_dir())
    return path if is_file and source not in CATALOG else None


def read_file(path: Path, request: Request) -> Rows:
    """Read a table, or a file of numbered classes."""
    if is_numbered(path, request):
        return read_numbered(path, path.absolute().parent.name, request)
    return read_table(path, request)


def _read_split(source: str, split: str, request: Request) -> Rows | None:
    if source.startswith(_TFDS):
        return read_tfds(source.removeprefix(_TFDS), split, request)
    if source in CATALOG:
        rows = _read_named(source, split, request)
        count, official = len(rows or ()), CATALOG[source].rows[split]
        if count < official:
            log.warning(
                f"This copy of {source} has {count:,} of the official {official:,} {split} rows, "
                "so results are not comparable with published ones."
            )
        return rows
    path = Path(source).expanduser()
    if folder := (path if path.is_dir() else local_copy(source)):
        return read_folder(folder, split, request)
    raise ClueError(
        f"{source!r} is not a file, a folder or a named data set. "
        f"The nearest named sets are {nearest(source, CATALOG)}."
    )


def _read_named(name: str, split: str, request: Request) -> Rows | None:
    named = CATALOG[name]
    if folder := local_copy(name):
        return read_folder(folder, split, request)
    if name == "sample":
        return read_table(_SAMPLE / f"{split}.csv", replace(request, encoding="utf-8", header=True))
    if named.tfds and not is_cached(name):
        try:
            rows = read_tfds(named.tfds, split, request, named.classes)
            return rows and unescaped(rows, name)
        except UnavailableError as error:
            if not named.archive:
                raise ClueError(f"{error} {by_hand(name)}") from error
            log.warning("%s Using the authors' archive instead.", error)
    return read_numbered(fetch_split(name, named, split), name, replace(request, encoding="utf-8"))
