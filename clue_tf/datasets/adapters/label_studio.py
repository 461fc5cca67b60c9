"""Label Studio's exports: whole tasks in JSON, or a row for each annotation in JSON-MIN and CSV."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import chain
from typing import Any

from clue_tf.datasets.adapters.adapter import (
    Adapter,
    Object,
    agreed,
    classes_in,
    first_object,
    questionnaire,
    rewritten,
    with_cells,
)
from clue_tf.datasets.cells import collection_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Sheet
from clue_tf.datasets.usual_names import BODIES, LABEL_SYNONYMS, LABELS, TITLES

_TOOL = "Label Studio"
_LEVELS = ">"  # joins the steps of a taxonomy's path
_OF_TASKS = {"id", "data", "meta", "annotations", "completions", "predictions"}
_BOOKKEEPING = {
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("agreement", "history"),
}


class LabelStudioTasks(Adapter[Sheet]):
    """Only what annotators submitted counts, and neither predictions nor drafts."""

    def is_mine(self, source: Sheet, request: Request) -> bool:
        names = {*source.header}
        is_tasks = names & {"annotations", "completions"} or names <= _OF_TASKS
        return bool(is_tasks) and "data" in names and isinstance(first_object(source, "data"), dict)

    def read(self, source: Sheet, request: Request) -> Sheet:
        choices: dict[str, None] = {}
        ratings: dict[str, None] = {}

        def task(row: dict[str, str]) -> Object:
            each = collection_in(row.get("annotations") or row.get("completions") or "[]")
            done = [one for one in each if not (one.get("was_cancelled") or one.get("skipped"))]
            done = [one for one in done if one.get("ground_truth")] or done
            submitted = [_answers(one, choices, ratings) for one in done]
            data = collection_in(row["data"] or "{}")
            return {"data": {"id": row.get("id")} | data, "submitted": submitted}

        tasks = rewritten(source, _TOOL, task)
        questions = [*(choices or ratings)] or ["label"]
        rows = [
            {"data": each.get("data", {}), "answers": _agreed(each.get("submitted", ()), questions)}
            for each in tasks
        ]
        return questionnaire(source, _TOOL, rows, questions, request)


def _answers(
    annotation: Any, choices: dict[str, None], ratings: dict[str, None]
) -> dict[str, list[str]]:
    """The classes that one annotation gives the whole text, by question. It notes the questions."""
    answers: dict[str, list[str]] = defaultdict(list)
    for result in annotation.get("result") or ():
        question, value = str(result.get("from_name", "label")), result.get("value", {})
        if (classes := _classes(value)) is not None:
            (ratings if "rating" in value else choices)[question] = None
            answers[question] += classes
    return answers


def _agreed(submitted: list[dict[str, list[str]]], questions: list[str]) -> Object:
    return {name: agreed(each.get(name, ()) for each in submitted) for name in questions}


def _classes(value: Any) -> list[str] | None:
    """None for anything but a choice, a taxonomy or a rating of the whole text."""
    if "start" in value:
        return None
    if "rating" in value:
        return classes_in(value["rating"])
    if not isinstance(chosen := value.get("choices", value.get("taxonomy")), list):
        return None
    return [_LEVELS.join(classes_in(path)) for path in chosen]


class LabelStudioRows(Adapter[Sheet]):
    """These do not say which columns are questions, so any whose values repeat may be one."""

    def is_mine(self, source: Sheet, request: Request) -> bool:
        return source.has("id", "annotator", "annotation_id")

    def read(self, source: Sheet, request: Request) -> Sheet:
        task = source.place("id")
        rows = {row[task]: row for row in source.first_rows() if not source.is_filler(row)}.values()
        named = [columns.label for columns in (request.columns, request.reference) if columns]
        no_question = {*_BOOKKEEPING, *TITLES, *BODIES, *map(str.casefold, request.columns.text)}
        no_question.update(name.casefold() for name in request.extras.values())
        places = []
        for place, name in enumerate(source.header):
            cells = [row[place] for row in rows if row[place]]
            if name.casefold() in no_question:
                continue
            if name in named or _is_question(name, cells):
                places.append(place)
        answers = Answers([source.header[place] for place in places], are_opinions=True)
        sheet = with_cells(source, places, _as_list)
        return replace(sheet, format=f"{_TOOL}'s {source.format}", answers=answers)


def _is_question(name: str, cells: list[str]) -> bool:
    lists = [_as_list(cell) for cell in cells]
    if "" in lists:  # such as spans
        return False
    names = [*chain(*map(json.loads, lists))]
    return name.casefold() in (*LABELS, *LABEL_SYNONYMS) or 0 < len({*names}) <= len(names) / 2


def _as_list(cell: str) -> str:
    """One choice is written as it is, several as an object, and other answers as a list."""
    value = collection_in(cell)
    if not cell:
        return cell
    if value is None:
        return json.dumps([cell])
    parts = value if isinstance(value, list) else [value]
    found = [_classes(part) if isinstance(part, dict) else classes_in(part) for part in parts]
    return "" if None in found else json.dumps([name for each in found for name in each or ()])
