"""Reading several sources as one, where some may have no labels at all."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Guessing, Request, Rows
from clue_tf.datasets.label_cells import known_of, spelling
from clue_tf.datasets.labelled_table import NoLabelColumnError
from clue_tf.datasets.table import table_or_lines
from clue_tf.errors import ClueError, listing
from clue_tf.files import STANDARD_INPUT
from clue_tf.text.features import with_features_of

Read = Callable[[Any, Request], Rows]


def read_each(parts: list[Any], read: Read, request: Request) -> list[Rows]:
    """Read each part of a source with `read`. A part that has no label column is unlabelled.

    The parts whose label columns are obvious are read first. Their classes then show which column
    of another part holds labels. Otherwise a column such as `customer` would pass for them.
    """
    if request.names_classes:
        return [_read_beside(part, read, request) for part in parts]
    if len(parts) == 1:
        return [read(parts[0], request)]
    # A pipe can be read only once.
    piped = {place: read(part, request) for place, part in enumerate(parts) if _is_pipe(part)}
    named = piped | _with_labels(parts, read, replace(request, guessing=Guessing.NONE))
    is_guessed = not any(named.values())
    found = _with_labels(parts, read, request) | piped if is_guessed else named
    if not found:
        return [read(part, request) for part in parts]  # which raises the first one's error
    not_labels = frozenset(chain(*(rows.other_columns for rows in found.values())))
    found = _without(found, _with_doubtful_column(found, not_labels) - piped.keys())
    if is_guessed:
        # A column in which nothing repeats is more likely one of dates or names.
        unique = {place for place, rows in found.items() if len({*rows.labels}) == len(rows)}
        found = _without(found, unique - piped.keys())
        _check_guesses_agree([*found.values()])
    classes = (*request.classes, *_classes(found.values()))
    beside = replace(request, guessing=Guessing.FAMILIAR, classes=classes, not_labels=not_labels)
    rows = [
        found[place] if place in found else _read_beside(part, read, beside)
        for place, part in enumerate(parts)
    ]
    if not request.trained_on:
        _check_columns_exist(rows, request)
    return rows


def _with_labels(parts: list[Any], read: Read, request: Request) -> dict[int, Rows]:
    """The rows of the parts that have a label column, by their places. Pipes are left out."""
    found = {}
    for place, part in enumerate(parts):
        if not _is_pipe(part):
            with suppress(NoLabelColumnError):
                found[place] = read(part, request)
    return found


def _with_doubtful_column(found: dict[int, Rows], not_labels: frozenset[str]) -> set[int]:
    """The parts whose label column is, in another part, not the labels or just one 0/1 column."""
    flags = {name.casefold() for rows in found.values() for name in rows.classes}
    columns = {place: (rows.columns.label or "").casefold() for place, rows in found.items()}
    return {place for place, name in columns.items() if name and name in not_labels | flags}


def _without(found: dict[int, Rows], doubted: set[int]) -> dict[int, Rows]:
    """Leave out the doubted parts, unless no part would be left."""
    return {place: rows for place, rows in found.items() if place not in doubted} or found


def _is_pipe(part: Any) -> bool:
    return isinstance(part, str) and (Path(part) == STANDARD_INPUT or Path(part).is_fifo())


def _classes(parts: Iterable[Rows]) -> set[str]:
    classes: set[str] = set()
    for rows in parts:
        labels = set(rows.labels)
        classes.update(rows.task.class_counts(labels), *map(known_of, labels))
    return classes


def _check_guesses_agree(parts: list[Rows]) -> None:
    """Refuse guessed label columns that share neither a name nor a class."""
    labelled = [rows for rows in parts if rows]
    for rows in labelled[1:]:
        both = labelled[0], rows
        names = [each.columns.label or "its 0/1 columns" for each in both]
        first, second = ({*map(spelling, _classes([each]))} for each in both)
        if names[0].casefold() != names[1].casefold() and first.isdisjoint(second):
            raise ClueError(
                f"One file seems to have its labels in {names[0]!r} and another in {names[1]!r}, "
                "but they share no class. Name the column with --label-column."
            )


def _read_beside(part: Any, read: Read, request: Request) -> Rows:
    """Read a part with its labels if it has any, and otherwise as unlabelled texts."""
    try:
        return read(part, request)
    except NoLabelColumnError:
        source = Path(part).expanduser() if isinstance(part, str) else part
    layout, rows = table_or_lines(source, request)
    texts = [well_formed(with_features_of(text, text.strip())) for _, text in rows]
    unlabelled, layout = [*filter(None, texts)], f"{layout}, and no column of labels"
    return Rows(
        [], [], request.columns, unlabelled=unlabelled, layout=layout, skipped=texts.count("")
    )


def _check_columns_exist(parts: list[Rows], request: Request) -> None:
    """Each file may lack some of the 0/1 columns that were named, but not all the same one."""
    present = {name.casefold() for rows in parts for name in rows.classes}
    named = request.columns.label_columns
    if absent := [x for x in named if x.casefold() not in present and not x.isdecimal()]:
        raise ClueError(f"No file has a column named {listing(absent)}.")
