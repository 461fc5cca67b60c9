"""Reading a table's texts with their labels, and finding the columns that hold those."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from clue_tf.datasets import label_cells
from clue_tf.datasets.adapters import plain_label_cells
from clue_tf.datasets.cells import well_formed
from clue_tf.datasets.corpus import Columns, Empty, Guessing, Request, Rows
from clue_tf.datasets.label_cells import is_flag, spelling
from clue_tf.datasets.structure import path_of
from clue_tf.datasets.table import OR_ELSE, Table
from clue_tf.datasets.usual_names import BODIES, LABEL_LISTS, LABEL_SYNONYMS, LABELS, TITLES
from clue_tf.errors import ClueError, listing

_NOT_OBVIOUS = "has no obvious label column"


class NoLabelsError(ClueError):
    """A source has no labelled rows."""


class NoLabelColumnError(NoLabelsError):
    """A table has no labels. If other files of the source have some, its rows are unlabelled."""


class _LabelColumns(NamedTuple):
    """One column of labels, several of one name, or a 0/1 column for each class."""

    places: list[int]
    are_flags: bool = False


def read_table(source: Any, request: Request) -> Rows:
    """Read whatever the adapters read. The rows' task is not final until `joining` settles it."""
    table = Table(source, request)
    asked = {role: name for role, name in request.extras.items() if name}
    taken = [place for name in asked.values() for place in table.matching(name)]
    features = [place for name in request.columns.features for place in table.matching(name)]
    levels = _level_columns(table)
    places, are_flags = _LabelColumns(levels) if levels else _label_columns(table, taken + features)
    if both := [table.names[place] for place in places if place in features]:
        raise table.error(f"cannot have {listing(both)} as both the label and a feature")
    # This comes second, since a file that has no labels need not have these columns either.
    named = {role: table.named(name) for role, name in asked.items()}
    table.choose_text(places if request.columns.text else [*places, *taken])
    names = [table.names[index] for index in places]
    classes = [*map(well_formed, names)]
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
        if are_flags:  # these are read at once, since thousands of columns would fill the memory
            cells.append(label_cells.label_of_flags(table.name, classes, own))
        elif levels:
            cells.append(
                path_of([*map(label_cells.unless_missing, own)], request.columns, table.place)
            )
        else:
            cells.append(_as_one(own))

    answers = table.sheet.answers
    if answers and names[0] not in answers.columns:
        answers = None  # the user chose a column that the tool did not write
    if are_flags:
        labels = label_cells.labels_of_flags(classes, cells, request)
    elif answers and answers.are_json:
        labels = label_cells.labels_of_answers(table.name, cells, request, answers.empty)
    else:
        if not (table.sheet.is_typed or answers):
            _check_header(table, names[0], cells)
        empty = answers.empty if answers else Empty.AMBIGUOUS
        plain = plain_label_cells(cells, request)
        labels = label_cells.labels_of_cells(table.name, names[0], plain, request, empty)
    rows = Rows(
        texts,
        [],
        _found_columns(table, names, are_flags, are_levels=bool(levels)),
        names if are_flags else (),
        task=labels.task,
        layout=f"{table.layout} and the labels in {listing(dict.fromkeys(names))}",
        skipped=skipped,
        note=labels.note,
        extras=extras,
        empty=labels.empty,
        are_opinions=bool(answers and answers.are_opinions),
        other_columns=frozenset(table.keys) - {name.casefold() for name in names},
        train_only=frozenset(() if table.sheet.is_fair_sample else texts),
    )
    return rows.relabelled(labels.each)


def _found_columns(
    table: Table, labels: list[str], are_flags: bool, *, are_levels: bool
) -> Columns:
    """A model remembers 0/1 columns only if they were named, since they may be thousands."""
    request = table.request
    columns = replace(request.columns, text=table.text_columns)
    if are_levels:
        return replace(columns, label=None, level_columns=tuple(labels))
    if not are_flags:
        return replace(columns, label=labels[0], label_columns=())
    earlier = request.earlier.label_columns if request.earlier else ()
    return replace(columns, label=None, label_columns=columns.label_columns or earlier)


def _as_one(cells: list[str]) -> str:
    """The cells of several columns of one name, as a list."""
    return cells[0] if len(cells) == 1 or not any(cells) else json.dumps([*filter(None, cells)])


def _check_header(table: Table, column: str, cells: list[str]) -> None:
    """Refuse a first row whose label cell shows that --no-header is missing, or is wrong."""
    request = table.request
    if request.header:
        if column in cells and not table.has_known_name(2):
            raise ClueError(
                f"{table.name} seems to have no header: {column!r} in its first row is one of the "
                "labels. Add --no-header or, if it is a header, give both columns by name."
            )
    elif cells and cells[0].casefold() in request.likely_names() and cells[0] not in cells[1:]:
        raise ClueError(
            f"{table.name} seems to have a header, {cells[0]!r}. Leave out --no-header."
        )


def _level_columns(table: Table) -> list[int]:
    """Those that the user names, or else the model's if the table has them."""
    asked, trained = table.request.columns, table.request.reference
    names = asked.level_columns
    if not (names or asked.label) and trained and table.sheet.has(*trained.level_columns):
        names = trained.level_columns
    if names and not any(map(table.matching, names)):
        raise table.error(f"has no column named {names[0]!r}", kind=NoLabelColumnError)
    return [*map(table.named, names)]


def _label_columns(table: Table, taken: Sequence[int]) -> _LabelColumns:
    """The columns that the user names, else the model's, else a tool's, else a guess."""
    request, answers = table.request, table.sheet.answers
    if request.columns.label or request.columns.label_columns:
        return _asked_for(table, taken)
    if found := _as_in_training(table):
        return found
    if answers and len(answers.columns) > 1:
        raise ClueError(
            f"{table.name} may have labels under {listing(answers.columns)}. "
            "Name the one to learn with --label-column."
        )
    if answers and not answers.columns:  # its other columns, such as the annotator, are no labels
        raise table.error(_NOT_OBVIOUS, "Name it with --label-column.", NoLabelColumnError)
    if answers:
        return _LabelColumns(table.matching(answers.columns[0]))
    return _guessed(table, taken)


def _asked_for(table: Table, taken: Sequence[int]) -> _LabelColumns:
    request = table.request
    names = request.columns.label_columns or [request.columns.label or ""]
    absent = [name for name in names if not table.matching(name)]
    if not absent and len(names) == 1:
        places = table.matching(names[0])
        return _of_one_name(table, places) or _LabelColumns([table.named(names[0])])
    # One of several files, or a test file, may have no column for some of the classes.
    may_lack_some = request.guessing is not Guessing.ANY or request.trained_on
    if len(absent) < len(names) and (may_lack_some or not absent):
        places = [table.named(name) for name in names if name not in absent]
        return _LabelColumns([*dict.fromkeys(places)], are_flags=True)
    problem = f"has no column named {absent[0]!r}"
    if request.guessing is Guessing.FAMILIAR:
        if table.sheet.answers and len(table.sheet.answers.columns) == 1:
            return _LabelColumns(table.matching(table.sheet.answers.columns[0]))
        for index in table.among([*LABELS, *LABEL_SYNONYMS], but=taken):
            if _is_familiar(table, [index]):
                raise table.error(problem, f"Rename {table.names[index]!r}, or remove it.")
    raise table.error(problem, kind=NoLabelColumnError)


def _as_in_training(table: Table) -> _LabelColumns | None:
    if not (trained := table.request.reference):
        return None
    answers = table.sheet.answers
    if trained.label and table.sheet.has(trained.label):
        places = table.matching(trained.label)
        # A tool's export also has the columns that were imported into it, such as old labels.
        if not (answers and answers.columns) or table.names[places[0]] in answers.columns:
            return _LabelColumns(places)
    places = [table.named(name) for name in trained.label_columns if table.sheet.has(name)]
    return _LabelColumns(places, are_flags=True) if places else None


def _guessed(table: Table, taken: Sequence[int]) -> _LabelColumns:
    """A column with a usual name or, if the request allows it, one whose content fits."""
    request, advice = table.request, f"Name it with --label-column{OR_ELSE}"
    texts = [table.named(name) for name in request.columns.text] or table.among(BODIES)
    used = [*texts, *taken, *_known_to_be_no_labels(table)]
    others = table.others(used)
    usual = table.among(LABELS, but=used) or table.among(LABEL_SYNONYMS, but=used)
    if usual:
        # One of the 0/1 columns may happen to be called "sentiment" or "topic".
        flags = _flags(table, others, bool(texts)) if request.columns.multi_label else []
        if flags and {*usual} <= {*flags}:
            return _LabelColumns(flags, are_flags=True)
        if found := _of_one_name(table, usual) or _list_column(table, others):
            return found
        raise table.error(_NOT_OBVIOUS, advice)
    found = None
    if request.guessing is not Guessing.NONE:
        found = _by_content(table, others, bool(texts)) or _list_column(table, others)
    if found and (request.guessing is Guessing.ANY or _is_familiar(table, *found)):
        return found
    if request.guessing is Guessing.FAMILIAR:
        # A file is left unlabelled only if none of its columns could hold labels.
        if any(_is_familiar(table, [index]) for index in others):
            raise table.error(_NOT_OBVIOUS, advice)
        if found and table.repeats(found.places[0]) and not request.names_classes:
            raise table.error(
                f"may have labels in {table.names[found.places[0]]!r}, but none of the other "
                "files' classes",
                "If they are labels, call that column 'label'. If not, name the other files' "
                "with --label-column.",
            )
    raise table.error(_NOT_OBVIOUS, advice, NoLabelColumnError)


def _known_to_be_no_labels(table: Table) -> list[int]:
    """The columns that another file has beside its labels, unless they clearly hold labels here."""
    usual = table.among([*LABELS, *LABEL_SYNONYMS])
    return [
        index
        for index in table.among([*table.request.not_labels])
        if not (index in usual and _is_familiar(table, [index]))
    ]


def _by_content(table: Table, others: list[int], has_text: bool) -> _LabelColumns | None:
    table.sample_further(others)
    if flags := _flags(table, others, has_text):
        return _LabelColumns(flags, are_flags=True)
    classes = {*map(spelling, table.request.kept_labels())}
    of_classes = [index for index in others if spelling(table.names[index]) in classes]
    if of_classes and all(all(map(is_flag, table.values(index))) for index in of_classes):
        return _LabelColumns(of_classes, are_flags=True)
    if len(others) > 1 or not has_text or table.among(TITLES):
        others = [index for index in others if table.repeats(index)]
    return _of_one_name(table, others)


def _of_one_name(table: Table, places: list[int]) -> _LabelColumns | None:
    """These columns, if they all have one name. Jira repeats a column for each further label."""
    return _LabelColumns(places) if len({table.names[index] for index in places}) == 1 else None


def _list_column(table: Table, others: list[int]) -> _LabelColumns | None:
    places = [index for index in table.among(LABEL_LISTS) if index in others]
    return _LabelColumns(places) if len(places) == 1 else None


def _flags(table: Table, others: list[int], has_text: bool) -> list[int]:
    """The 0/1 columns, if there are several and no other column could be the label."""
    if len(others) < 2:
        return []
    flags = [index for index in others if all(map(is_flag, {*table.values(index)}))]
    rivals = [index for index in others if index not in flags and table.repeats(index)]
    rivals = [index for index in rivals if has_text or not table.is_prose(index)]
    filled = sum(any(table.values(index)) for index in flags)
    return flags if filled > 1 and not rivals else []


def _is_familiar(table: Table, places: list[int], are_flags: bool = False) -> bool:
    """Whether these columns have any of the classes that are known from elsewhere."""
    if are_flags:
        names = [table.names[index] for index in places]
    else:
        cells = {cell for index in places for cell in table.values(index)}
        names = [name for cell in cells for name in label_cells.names_in(cell, table.request)]
    return not {*map(spelling, names)}.isdisjoint(map(spelling, table.request.kept_labels()))
