"""A project's source: taking its texts and labels in, and giving its table back with labels."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from clue_tf.config import Config
from clue_tf.datasets import sources
from clue_tf.datasets.classes import Classes
from clue_tf.datasets.corpus import Request, Rows
from clue_tf.datasets.digests import digests
from clue_tf.datasets.inbox import read_inbox, table_in
from clue_tf.datasets.label_cells import spelling
from clue_tf.datasets.project import Change, Class, Decision, Project, State, is_project
from clue_tf.errors import ClueError
from clue_tf.labelling.edits import NO_CLASS
from clue_tf.preparation.split import request_of
from clue_tf.spreadsheets import csv_lines

log = logging.getLogger(__name__)

_FIRST_FACTS = {"encoder": "auto"}


def opened(folder: Path, source: str, reading: dict[str, Any], classes: Classes) -> Project:
    """The project in `folder`, which is made if need be, with all that is new in the source.

    A text is known by its digest, so the source may gain rows, lose them or change their order.
    """
    if source == "-":
        raise ClueError("Save the texts in a file, which the export of the labels reads again.")
    project = Project(folder, _FIRST_FACTS) if is_project(folder) else None
    if project and project.texts:
        reading = project.facts["reading"] | reading
    request = _request(reading)
    inbox = read_inbox(source, request)
    if not any(map(str.strip, inbox.texts)):
        raise ClueError(f"{source} has no texts.")
    known = [each.name for each in project.state.classes.values()] if project else []
    rows = sources.read_training_rows(source, request.naming([*classes, *known]))
    project = project or Project(folder, _FIRST_FACTS)

    numbers = _numbers(project.texts)
    found: dict[int, str] = {}
    for key, text in zip(digests(inbox.texts).tolist(), inbox.texts, strict=True):
        found.setdefault(key, text)
    if numbers and numbers.keys().isdisjoint(found):
        raise ClueError(f"{folder} is a project for other texts. Choose another --out.")
    new = {key: x for key, x in found.items() if key not in numbers and x.strip()}
    path = Path(source).expanduser()
    facts: dict[str, Any] = {
        "source": str(path.absolute()) if path.exists() else source,
        "reading": reading,
    }
    if not numbers:
        columns = {"field": inbox.columns.field, "text_columns": inbox.columns.text}
        is_multi_label = bool(reading.get("multi_label")) or not rows.task.is_exclusive
        facts |= columns | {"multi_label": is_multi_label}
    elif not (rows.task.is_exclusive or project.facts["multi_label"]):
        raise ClueError(f"{folder} gives each text one label. Choose another --out for several.")
    of_new = {key: number for number, key in enumerate(new, len(numbers))}
    project.add_texts([*new.values()], _from_file(project.state, classes, rows, of_new), facts)
    if numbers and new:
        log.info("The source has %s new texts.", f"{len(new):,}")
    return project


def labelled_table(project: Project) -> str:
    """The source as CSV, with one more column that has the user's answers and no guesses."""
    state, numbers = project.state, _numbers(project.texts)
    labels = {text: project.label_of(each, state) for text, each in state.answers().items()}
    header, *rows = _table(project)
    keys = digests([text for _, text in rows]).tolist()
    cells = (labels.get(numbers.get(key, -1), "") for key in keys)
    name, taken = "label", {each.casefold() for each in header[0]}
    while name in taken:
        name = f"new_{name}"
    pairs = zip(rows, cells, strict=True)
    filled = ([*row, NO_CLASS if label is None else label] for (row, _), label in pairs)
    return csv_lines([[*header[0], name], *filled])


def _table(project: Project) -> Iterator[tuple[list[str], str]]:
    """Each row's cells and its text, after the header. Without the source, the project's texts."""
    source, request = project.facts["source"], _request(project.facts["reading"])
    if table := table_in(source, request):
        table.texts()  # which finds the columns of text
        yield table.names, ""
        yield from (([*row], table.text_of(row)) for row in table.rows())
        return
    yield ["text"], ""
    texts = read_inbox(source, request).texts if Path(source).exists() else project.texts
    yield from (([text], text) for text in texts)


def _request(reading: dict[str, Any]) -> Request:
    return replace(request_of(Config().changed(**reading)), extras={})


def _numbers(texts: list[str]) -> dict[int, int]:
    return {key: number for number, key in enumerate(digests(texts).tolist())}


def _from_file(state: State, named: Classes, rows: Rows, of_new: dict[int, int]) -> Change:
    """The classes that the project lacks, and the source's labels for its new texts."""
    ids = {
        spelling(x): key for key, each in state.classes.items() for x in (*each.in_file, each.name)
    }
    added: dict[int, Class] = {}

    def id_of(name: str) -> int:
        if spelling(name) not in ids:
            ids[spelling(name)] = key = state.newest_class + len(added) + 1
            added[key] = Class(name, named.get(name, ""), (name,))
        return ids[spelling(name)]

    # A file of classes only starts a project, or it would bring back those that were removed.
    for name in () if state.newest_class else named:
        id_of(name)
    labels = {}
    for key, label in zip(rows.digests.tolist(), rows.labels, strict=True):
        if key in of_new and of_new[key] not in labels:
            labels[of_new[key]] = tuple(sorted({*map(id_of, rows.task.names(label))}))
    newest = state.newest_class + len(added)
    chosen = {of_new.get(key) for key in digests([*rows.train_only]).tolist()}
    decisions = {
        text: Decision(
            "answered", own, "suggested" if text in chosen else "file", newest, state.version
        )
        for text, own in labels.items()
    }
    return Change("Read the source", added, decisions)
