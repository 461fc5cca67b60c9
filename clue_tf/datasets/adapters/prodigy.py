"""Prodigy's `db-out`: a row for each question, with the annotator's `answer` to it."""

from dataclasses import replace
from typing import Any

from clue_tf.datasets.adapters.adapter import (
    Adapter,
    Object,
    classes_in,
    rewritten,
    sheet_of_objects,
)
from clue_tf.datasets.cells import as_cell, collection_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import MISSING, Answers, Empty, Row, Sheet
from clue_tf.datasets.usual_names import LABEL_LISTS, LABEL_SYNONYMS, LABELS

_TOOL = "Prodigy"
_VERDICTS = {"accept", "reject", "ignore"}
_OF_THE_TOOL = {"label", "accept", "answer", "options", "config", "tokens", "spans"}


class Prodigy(Adapter[Sheet]):
    """A question is one `label` to accept or reject, or `options` of which `accept` lists some."""

    def is_mine(self, source: Sheet, request: Request) -> bool:
        if not (source.has("answer") and _label_columns(source, request)):
            return False
        verdicts = {cell.strip() for cell in source.first_cells("answer")} - {"answer"}
        return bool(verdicts) and verdicts <= _VERDICTS

    def read(self, source: Sheet, request: Request) -> Sheet:
        columns = _label_columns(source, request)
        if columns[0].casefold() not in ("accept", "label"):
            return _without_rejected(source, columns)
        column = columns[0]
        styles: set[Any] = set()

        def question(row: dict[str, str]) -> Object:
            cells = {name.casefold(): cell for name, cell in row.items()}
            styles.add((collection_in(cells.get("config", "")) or {}).get("choice_style"))
            own = {name: x for name, x in row.items() if name.casefold() not in _OF_THE_TOOL}
            return own | {column: _decided(cells)}

        rows = rewritten(source, _TOOL, question)
        empty = Empty.NONE_APPLIES if "multiple" in styles else Empty.UNLABELLED
        answers = Answers([column], empty=empty, are_opinions=True)
        name = f"{_TOOL}'s {source.format}"
        return sheet_of_objects(source.name, name, lambda: rows, answers=answers)


def _label_columns(sheet: Sheet, request: Request) -> list[str]:
    """Empty if `answer` itself is to be learned."""
    asked = [*filter(None, (request.columns.label, *request.columns.label_columns))]
    trained = [request.reference.label] if request.reference and request.reference.label else []
    names = asked or ["accept", "label", *trained, *LABELS, *LABEL_SYNONYMS, *LABEL_LISTS]
    return [name for name in names if sheet.has(name) and name.casefold() != "answer"]


def _without_rejected(sheet: Sheet, columns: list[str]) -> Sheet:
    """For a recipe of one's own, whose labels are in other columns."""
    answer, places = sheet.place("answer"), {*map(sheet.place, columns)}

    def checked(row: Row) -> Row:
        if row[answer].strip() not in ("reject", "ignore"):
            return row
        return [MISSING if place in places else cell for place, cell in enumerate(row)]

    return replace(sheet, format=f"{_TOOL}'s {sheet.format}", rows=map(checked, sheet.rows))


def _decided(cells: dict[str, str]) -> dict[str, bool] | list[str] | None:
    """Where there are options, a `label` beside them only came with the imported text."""
    answer = cells["answer"].strip() or "accept"  # as `db-in` takes a row without one
    options = collection_in(cells.get("options", ""))
    if options or cells.get("accept"):
        if answer != "accept" or not (cells["answer"] or cells.get("accept")):
            return None
        chosen = classes_in(collection_in(cells.get("accept") or "[]"))
        offered = [as_cell(option["id"]) for option in options or ()]
        return {name: name in chosen for name in (*offered, *chosen)} if offered else chosen
    if answer not in ("accept", "reject") or not (label := cells.get("label")):
        return None
    if isinstance(several := collection_in(label), list):
        return classes_in(several) if answer == "accept" else None
    return {label: answer == "accept"}
