"""A table's texts with their labels."""

import json
import sys
from dataclasses import replace
from typing import Any

from clue_tf.datasets.adapters import plain_label_cells
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Columns, Request, Rows
from clue_tf.datasets.label_cells import Flags, labels_of_answers, labels_of_cells
from clue_tf.datasets.label_columns import label_columns
from clue_tf.datasets.sheet import Empty
from clue_tf.datasets.table import Table
from clue_tf.datasets.usual_names import likely_names
from clue_tf.errors import ClueError, listing


def read_table(source: Any, request: Request) -> Rows:
    """`source` is whatever the adapters read. `joining` then settles the task of the rows."""
    table = Table(source, request)
    asked = {role: name for role, name in request.extras.items() if name}
    taken = [place for name in asked.values() for place in table.header.matching(name)]
    places, are_flags = label_columns(table.header, taken)  # a file with none needs no ids either
    named = {role: table.header.named(name) for role, name in asked.items()}
    table.choose_text(places if request.columns.text else [*places, *taken])
    names = [table.header.names[index] for index in places]
    flags = Flags(table.name, names, request) if are_flags else None
    extras: dict[str, list[str]] = {role: [] for role in request.extras}
    texts, cells, skipped = list[str](), list[Any](), 0
    for number, row in enumerate(table.rows(), 1):
        if table.sheet.is_filler(row):
            skipped += 1
            continue
        texts.append(well_formed(table.text_of(row)))
        for role, values in extras.items():
            values.append(well_formed(row[named[role]].strip()) if role in named else str(number))
        own = [row[index] and sys.intern(row[index].strip()) for index in places]
        cells.append(flags.read(own) if flags else _as_one(own))

    answers = table.sheet.answers
    if answers and names[0] not in answers.columns:
        answers = None  # the user chose a column that the tool did not write
    if flags:
        labels = flags.labels(cells)
    elif answers and answers.are_json:
        labels = labels_of_answers(table.name, cells, request, answers.empty)
    else:
        if not (table.sheet.is_typed or answers):
            _check_header(table, names[0], cells)
        empty = answers.empty if answers else Empty.AMBIGUOUS
        plain = plain_label_cells(cells, request)
        labels = labels_of_cells(table.name, names[0], plain, request, empty)
    rows = Rows(
        texts,
        [],
        _found_columns(table, names, are_flags),
        names if flags else (),
        task=labels.task,
        layout=f"{table.layout} and the labels in {listing(dict.fromkeys(names))}",
        skipped=skipped,
        note=labels.note,
        extras=extras,
        empty=labels.empty,
        are_opinions=bool(answers and answers.are_opinions),
        other_columns=frozenset(table.header.keys) - {name.casefold() for name in names},
    )
    return rows.relabelled(labels.each)


def _found_columns(table: Table, labels: list[str], are_flags: bool) -> Columns:
    """A model remembers 0/1 columns only if they were named, since they may be thousands."""
    request = table.request
    columns = replace(request.columns, text=table.text_columns)
    if not are_flags:
        return replace(columns, label=labels[0], label_columns=())
    earlier = request.earlier.label_columns if request.earlier else ()
    return replace(columns, label=None, label_columns=columns.label_columns or earlier)


def _as_one(cells: list[str]) -> str:
    """The cells of several columns of one name, as a list."""
    return cells[0] if len(cells) == 1 or not any(cells) else json.dumps([*filter(None, cells)])


def _check_header(table: Table, column: str, cells: list[str]) -> None:
    if table.request.header:
        if column in cells and not table.header.has_known_name(2):
            raise ClueError(
                f"{table.name} seems to have no header: {column!r} in its first row is one of the "
                "labels. Add --no-header or, if it is a header, give both columns by name."
            )
    elif cells and cells[0].casefold() in likely_names(table.request) and cells[0] not in cells[1:]:
        raise ClueError(
            f"{table.name} seems to have a header, {cells[0]!r}. Leave out --no-header."
        )
