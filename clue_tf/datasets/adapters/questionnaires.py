"""Label Studio and Argilla, in which several annotators may answer several questions on a text.

Only what an annotator submitted is a label. Drafts and a model's predictions are not.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from clue_tf.datasets.cells import classes_in, collection_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Object, Sheet
from clue_tf.datasets.usual_names import BODIES, LABEL_SYNONYMS, LABELS, TITLES

# The columns that each tool writes.
_STUDIO_TASK = {"id", "data", "meta", "annotations", "completions", "predictions"}
_STUDIO_BOOKKEEPING = {
    "id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement",
    "history",
}  # fmt: skip
_ARGILLA = {
    "fields", "responses", "suggestions", "metadata", "vectors", "status", "_server_id",
    "inserted_at", "updated_at",
}  # fmt: skip
_ARGILLA_1 = {"inputs", "prediction", "prediction_agent", "annotation", "annotation_agent"}

Response = tuple[str, Any, str | None]  # the question, the value, and the status if it is known


def _questionnaire(
    sheet: Sheet,
    tool: str,
    records: Sequence[Object],
    questions: Sequence[str],
    opinions: Callable[[Object, str], list[list[str]]],
    request: Request,
) -> Sheet:
    """A table with each record's `data`, and a column for each question.

    `opinions(record, question)` lists the classes that each annotator chose. The cell is empty
    unless they all agree. Data that has a question's name, such as an imported label, is renamed.
    """
    questions = questions or ["label"]
    # A tool's only question also goes by the usual name.
    columns = ["label"] if len(questions) == 1 and request.columns.label == "label" else questions
    taken, rows = {name.casefold() for name in columns}, []
    for record in records:
        data = record.get("data", {})
        row = {f"data.{key}" if key.casefold() in taken else key: data[key] for key in data}
        for column, question in zip(columns, questions, strict=True):
            given = {*map(frozenset, opinions(record, question))}
            row[column] = sorted(given.pop()) if len(given) == 1 else None
        rows.append(row)
    format_name = f"{tool}'s {sheet.format}"
    return Sheet.of_objects(sheet.name, format_name, lambda: rows, answers=Answers(columns))


def label_studio_tasks(sheet: Sheet, request: Request) -> Sheet | None:
    """The JSON export, which has each task's `data` and its list of annotations."""
    names = {*sheet.header}
    is_tasks = names & {"annotations", "completions"} or names <= _STUDIO_TASK
    if not (is_tasks and "data" in names and isinstance(sheet.first_object("data"), dict)):
        return None
    # The questions, in the order in which they appear. Ratings count only if there are no choices.
    choices, ratings = dict[str, None](), dict[str, None]()

    def answers_in(annotation: Any) -> dict[str, list[str]]:
        answers = defaultdict[str, list[str]](list)
        for result in annotation.get("result") or ():
            question, value = str(result.get("from_name", "label")), result.get("value", {})
            if (classes := _chosen(value)) is not None:
                (ratings if "rating" in value else choices)[question] = None
                answers[question] += classes
        return answers

    def task(row: dict[str, str]) -> Object:
        each = collection_in(row.get("annotations") or row.get("completions") or "[]")
        done = [one for one in each if not (one.get("was_cancelled") or one.get("skipped"))]
        done = [one for one in done if one.get("ground_truth")] or done
        data = {"id": row.get("id")} | collection_in(row["data"] or "{}")
        return {"data": data, "submitted": [*map(answers_in, done)]}

    def opinions(task: Object, question: str) -> list[list[str]]:
        return [answers.get(question, []) for answers in task.get("submitted", ())]

    tasks = sheet.rewritten("Label Studio", task)
    return _questionnaire(sheet, "Label Studio", tasks, [*(choices or ratings)], opinions, request)


def _chosen(value: Any) -> list[str] | None:
    """The classes of a choice, a taxonomy or a rating of the whole text. Otherwise None."""
    if "start" in value:
        return None
    if "rating" in value:
        return classes_in(value["rating"])
    if not isinstance(chosen := value.get("choices", value.get("taxonomy")), list):
        return None
    return [">".join(classes_in(path)) for path in chosen]


def label_studio_rows(sheet: Sheet, request: Request) -> Sheet | None:
    """The CSV and JSON-MIN exports, which have a row for each annotation.

    These do not say which columns are questions, so any column whose values repeat may be one.
    """
    if not sheet.has("id", "annotator", "annotation_id"):
        return None
    task = sheet.place("id")
    rows = {row[task]: row for row in sheet.first_rows() if not sheet.is_filler(row)}.values()
    named = [columns.label for columns in (request.columns, request.reference) if columns]
    no_question = {*_STUDIO_BOOKKEEPING, *TITLES, *BODIES}
    no_question.update(map(str.casefold, [*request.columns.text, *request.extras.values()]))
    places = []
    for place, name in enumerate(sheet.header):
        cells = [row[place] for row in rows if row[place]]
        if name.casefold() not in no_question and (name in named or _is_question(name, cells)):
            places.append(place)
    answers = Answers([sheet.header[place] for place in places], are_opinions=True)
    format_name = f"Label Studio's {sheet.format}"
    return replace(sheet.with_cells(places, _as_list), format=format_name, answers=answers)


def _is_question(name: str, cells: list[str]) -> bool:
    lists = [_as_list(cell) for cell in cells]
    if "" in lists:  # such as spans
        return False
    names = [*chain(*map(json.loads, lists))]
    return name.casefold() in (*LABELS, *LABEL_SYNONYMS) or 0 < len({*names}) <= len(names) / 2


def _as_list(cell: str) -> str:
    """An answer as a JSON list. One choice is exported as it is, and several as an object."""
    value = collection_in(cell)
    if not cell:
        return cell
    if value is None:
        return json.dumps([cell])
    parts = value if isinstance(value, list) else [value]
    found = [_chosen(part) if isinstance(part, dict) else classes_in(part) for part in parts]
    return "" if None in found else json.dumps([name for each in found for name in each or ()])


def argilla(sheet: Sheet, request: Request) -> Sheet | None:
    """Records are nested as `to_json` writes them, or flat as in `to_datasets` and on the Hub."""
    flat = _flat_questions(sheet.header)
    if sheet.has("fields", "responses"):
        if not isinstance(sheet.first_object("fields"), dict):
            return None
    elif not (flat or _ARGILLA_1.issubset(sheet.header)):
        return None
    prefixes = tuple(question + mark for question in flat for mark in ".-")
    left_out = {*_ARGILLA, *flat, *(_ARGILLA_1 if "annotation" in sheet.header else ())}

    def record(row: dict[str, str]) -> Object:
        data = {key: row[key] for key in row if not (key in left_out or key.startswith(prefixes))}
        data |= _object(row, "metadata") | _object(row, "fields")
        if "annotation" in row and not row.get("text"):
            data |= _object(row, "inputs")
        responses = [response for response in _responses(row, flat) if _is_label(response[1])]
        return {"data": data, "status": row.get("status"), "responses": responses}

    records = sheet.rewritten("Argilla", record)
    has_completed = any(each.get("status") == "completed" for each in records)

    def opinions(record: Object, question: str) -> list[list[str]]:
        # A nested response has no status of its own, and that of a pending record may be a draft.
        is_pending = has_completed and record.get("status") == "pending"
        return [
            classes_in(value)
            for asked, value, status in record.get("responses", ())
            if asked == question and (status == "submitted" or not (status or is_pending))
        ]

    answered = (question for each in records for question, _, _ in each.get("responses", ()))
    questions = [*dict.fromkeys([*flat, *answered])]
    return _questionnaire(sheet, "Argilla", records, questions, opinions, request)


def _flat_questions(header: list[str]) -> list[str]:
    questions = []
    for name in header:
        if name.endswith(".responses"):
            questions.append(name.removesuffix(".responses"))
        elif name.endswith(".suggestion") and f"{name}.agent" in header:  # with no response yet
            questions.append(name.removesuffix(".suggestion"))
        elif f"{name}-suggestion-metadata" in header:
            questions.append(name)
    return [*dict.fromkeys(questions)]


def _object(row: dict[str, str], name: str) -> dict[str, Any]:
    return found if isinstance(found := collection_in(row.get(name, "")), dict) else {}


def _is_label(value: Any) -> bool:
    """Whether a response names classes. Spans and rankings are lists of objects instead."""
    parts = value if isinstance(value, list) else [value]
    return all(isinstance(part, str | int | float) for part in parts)


def _responses(row: dict[str, str], flat: list[str]) -> Iterator[Response]:
    nested = collection_in(row.get("responses", "")) or {}
    if isinstance(nested, dict):
        for question, responses in nested.items():
            yield from ((question, x["value"], x.get("status")) for x in responses or ())
    else:  # Argilla 1 lists them by annotator
        for response in nested:
            for question, answer in (response.get("values") or {}).items():
                yield question, answer["value"], response.get("status")
    for question in flat:
        if f"{question}.responses" in row:
            values = collection_in(row[f"{question}.responses"]) or []
            statuses = collection_in(row.get(f"{question}.responses.status", ""))
            for place, value in enumerate(values):
                yield question, value, statuses[place] if statuses else None
        elif isinstance(listed := collection_in(row.get(question, "")), list):
            yield from ((question, x["value"], x.get("status")) for x in listed)
        elif listed:  # `datasets` turns a list of objects into an object of lists
            yield from ((question, x, listed["status"][n]) for n, x in enumerate(listed["value"]))
    if annotation := row.get("annotation"):
        status = "discarded" if row.get("status") in ("Discarded", "Edited") else "submitted"
        listed = collection_in(annotation)
        yield "annotation", listed if isinstance(listed, list) else annotation, status
