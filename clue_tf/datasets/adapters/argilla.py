"""Argilla's records. The labels are the annotators' responses, and never a model's suggestions."""

from collections.abc import Iterator
from typing import Any

from clue_tf.datasets.adapters.adapter import (
    Adapter,
    Object,
    agreed,
    classes_in,
    first_object,
    questionnaire,
    rewritten,
)
from clue_tf.datasets.cells import collection_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet

_TOOL = "Argilla"
_RESPONSES, _SUGGESTION = ".responses", "-suggestion"
_OF_THE_TOOL = {
    *("fields", "responses", "suggestions", "metadata", "vectors", "status", "_server_id"),
    *("inserted_at", "updated_at"),
}
_OF_VERSION_1 = {"inputs", "prediction", "prediction_agent", "annotation", "annotation_agent"}

Response = tuple[str, Any, str | None]  # the question, the value, and the status if it is known


class Argilla(Adapter[Sheet]):
    """Nested as `to_json` writes them, or flat as `to_datasets` and the Hub have them."""

    def is_mine(self, source: Sheet, request: Request) -> bool:
        if source.has("fields", "responses"):
            return isinstance(first_object(source, "fields"), dict)
        return bool(_flat_questions(source.header)) or _OF_VERSION_1.issubset(source.header)

    def read(self, source: Sheet, request: Request) -> Sheet:
        flat = _flat_questions(source.header)
        of_questions = tuple(question + mark for question in flat for mark in ".-")
        left_out = {*_OF_THE_TOOL, *flat, *(_OF_VERSION_1 if "annotation" in source.header else ())}

        def record(row: dict[str, str]) -> Object:
            data = {
                k: x for k, x in row.items() if not (k in left_out or k.startswith(of_questions))
            }
            data |= _object(row, "metadata") | _object(row, "fields")
            if "annotation" in row and not row.get("text"):
                data |= _object(row, "inputs")
            return {
                "data": data,
                "status": row.get("status"),
                "responses": [*_responses(row, flat)],
            }

        records = [each or {"responses": ()} for each in rewritten(source, _TOOL, record)]
        # A nested response has no status of its own, and that of a pending record may be a draft.
        has_completed = any(each.get("status") == "completed" for each in records)
        questions = dict.fromkeys(flat)
        rows = []
        for each in records:
            values: dict[str, list[Any]] = {}
            is_pending = has_completed and each.get("status") == "pending"
            for question, value, status in each["responses"]:
                if _is_label(value):
                    questions[question] = None
                    if status == "submitted" or not (status or is_pending):
                        values.setdefault(question, []).append(value)
            answers = {name: agreed(map(classes_in, own)) for name, own in values.items()}
            rows.append({"data": each.get("data", {}), "answers": answers})
        return questionnaire(source, _TOOL, rows, [*questions] or ["label"], request)


def _flat_questions(header: list[str]) -> list[str]:
    questions = []
    for name in header:
        if name.endswith(_RESPONSES):
            questions.append(name.removesuffix(_RESPONSES))
        elif name.endswith(".suggestion") and f"{name}.agent" in header:  # with no response yet
            questions.append(name.removesuffix(".suggestion"))
        elif f"{name}{_SUGGESTION}-metadata" in header:
            questions.append(name)
    return [*dict.fromkeys(questions)]


def _object(row: dict[str, str], name: str) -> dict[str, Any]:
    return found if isinstance(found := collection_in(row.get(name, "")), dict) else {}


def _is_label(value: Any) -> bool:
    """Spans and rankings are lists of objects."""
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
        if question + _RESPONSES in row:
            values = collection_in(row[question + _RESPONSES]) or []
            statuses = collection_in(row.get(f"{question}{_RESPONSES}.status", ""))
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
