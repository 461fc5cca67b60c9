"""spaCy's training data, in which `cats` has a number for each class that was decided."""

from dataclasses import replace
from typing import Any

from clue_tf.datasets.adapters.adapter import (
    Adapter,
    Document,
    Object,
    first_object,
    sheet_of_objects,
)
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Sheet


class SpacyRows(Adapter[Sheet]):
    """`cats` holds the labels, whatever other columns came with the texts."""

    def is_mine(self, source: Sheet, request: Request) -> bool:
        return source.has("text", "cats") and isinstance(first_object(source, "cats"), dict)

    def read(self, source: Sheet, request: Request) -> Sheet:
        answers = Answers([source.header[source.place("cats")]], are_json=False)
        return replace(source, format=f"spaCy's {source.format}", answers=answers)


class SpacyDocument(Adapter[Document]):
    """Pairs of a text and its annotations, or the documents and paragraphs of spaCy 2."""

    def is_mine(self, source: Document, request: Request) -> bool:
        if not (isinstance(source.content, list) and source.content):
            return False
        first = source.content[0]
        if isinstance(first, list):
            return [*map(type, first)] == [str, dict] and "cats" in first[1]
        return isinstance(first, dict) and isinstance(first.get("paragraphs"), list)

    def read(self, source: Document, request: Request) -> Sheet:
        if isinstance(source.content[0], list):
            rows: list[Object] = [
                {"text": pair[0], "cats": pair[1].get("cats")} for pair in source.content
            ]
        else:
            rows = [_paragraph(each) for doc in source.content for each in doc["paragraphs"]]
        return sheet_of_objects(source.name, source.format, lambda: rows, has_whole_text=True)


def _paragraph(paragraph: Any) -> Object:
    sentences = paragraph.get("sentences", ())
    words = (token["orth"] for sentence in sentences for token in sentence["tokens"])
    cats = {each["label"]: each["value"] for each in paragraph.get("cats", ())}
    return {"text": paragraph.get("raw") or " ".join(words), "cats": cats}
