"""A table's texts with their labels."""

import json
import logging
import sys
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from clue_tf.datasets.columns import likely_names
from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.label_cells import Flags, labels_of_cells
from clue_tf.datasets.table import Table
from clue_tf.errors import ClueError, listing

log = logging.getLogger(__name__)


def read_table(source: Path | Any, request: Request) -> Rows:
    """`source` is a file or a DataFrame."""
    table = Table(source, request)
    named = {role: table.finder.named(name) for role, name in request.extras.items() if name}
    places = table.finder.labels(request, [*named.values()])
    table.choose_text(places if request.columns.text else [*places, *named.values()])
    extras: dict[str, list[str]] = {role: [] for role in request.extras}
    names, verdict = [table.header[index] for index in places], table.finder.verdict(places)
    flags = Flags(table.name, names) if len({*names}) > 1 else None
    texts, cells, rejected, skipped = list[str](), list[Any](), list[str](), 0
    for number, row in enumerate(table.rows(), 1):
        if not table.sheet.is_typed and (row == table.header or not any(row)):
            skipped += 1  # joined files repeat the header
        elif verdict is not None and row[verdict].strip() in ("reject", "ignore"):
            rejected.append(table.text_of(row))
        else:
            texts.append(table.text_of(row))
            for role, values in extras.items():
                values.append(row[named[role]].strip() if role in named else str(number))
            own = [row[index] and sys.intern(row[index].strip()) for index in places]
            cells.append(flags.read(own) if flags else _as_one(own))
    if rejected:
        count = f"{len(rejected):,}"
        log.warning("%s: the %s rejected or ignored rows count as unlabelled.", table.name, count)
    if flags:
        task, labels, note = flags.labels(cells, request)
    else:
        if not table.sheet.is_typed:
            _check_header(table, names[0], cells)
            _warn_of_joined_rows(table, texts, set(cells) - {""})
        task, labels, note = labels_of_cells(table.name, names[0], cells, request)
    unlabelled = [
        text for text, label in zip(texts, labels, strict=True) if label is None
    ] + rejected
    is_labelled = [label is not None for label in labels]
    return Rows(
        [text for text, label in zip(texts, labels, strict=True) if label is not None],
        [label for label in labels if label is not None],
        replace(request.columns, text=table.text_columns, label=None if flags else names[0]),
        names if flags else (),
        unlabelled=[*filter(None, unlabelled)],
        task=task,
        layout=f"{table.layout} and the labels in {listing(dict.fromkeys(names))}",
        skipped=skipped + unlabelled.count(""),
        note=note,
        extras={role: [*compress(each, is_labelled)] for role, each in extras.items()},
    )


def _as_one(cells: list[str]) -> str:
    """The cells of several columns of one name, as a list."""
    return cells[0] if len(cells) == 1 or not any(cells) else json.dumps([*filter(None, cells)])


def _check_header(table: Table, column: str, cells: list[str]) -> None:
    if table.has_header:
        if column in cells and not table.finder.has_known_name(table.request, 2):
            raise ClueError(
                f"{table.name} seems to have no header: {column!r} in its first row is one of the "
                "labels. Add --no-header or, if it is a header, give both columns by name."
            )
    elif cells and cells[0].casefold() in likely_names(table.request) and cells[0] not in cells[1:]:
        raise ClueError(
            f"{table.name} seems to have a header, {cells[0]!r}. Leave out --no-header."
        )


def _warn_of_joined_rows(table: Table, texts: list[str], labels: set[str]) -> None:
    """Two stray quotes make one text of the rows between them, which then holds their labels."""
    mark = table.sheet.delimiter
    for text in (text for text in texts if mark and "\n" in text):
        lines = [line.strip().split(mark) for line in text.splitlines() if mark in line]
        if any(len(parts) == len(table.header) and labels & {*parts} for parts in lines):
            log.warning(
                "%s: a stray quote may have joined rows in %s.", table.name, listing([text])
            )
            return
