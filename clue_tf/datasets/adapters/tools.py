"""The exports of doccano, spaCy and Prodigy, chat logs, and surveys.

Each public function is an adapter. It returns a plain sheet, or None if the shape is another's.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from clue_tf.datasets.cells import MISSING, as_cell, classes_in, collection_in
from clue_tf.datasets.corpus import Empty, Request
from clue_tf.datasets.sheet import Answers, Object, Row, Sheet
from clue_tf.datasets.usual_names import LABEL_LISTS, LABEL_SYNONYMS, LABELS

# doccano's CSV joins labels with #, which may also end one, as in C#.
_DOCCANO_JOIN = re.compile(r"(?<=\S)#(?=[^#\s])")
_PRODIGY_COLUMNS = {"label", "accept", "answer", "options", "config", "tokens", "spans"}
# The names of OpenAI and Anthropic, of ShareGPT, and of Gemini.
_CHAT_COLUMNS = ("messages", "conversations", "conversation", "contents")
_USERS = ("user", "human")
_ASSISTANTS = ("assistant", "gpt", "model")


def doccano(sheet: Sheet, request: Request) -> Sheet | None:
    """An export lists every text, whether or not anybody has opened it."""
    names = {*sheet.header}
    is_current = names >= {"id", "text", "Comments"} and names & {"label", "cats"}
    # Releases before 1.8 write no `Comments`, and the earliest call the text `data`.
    is_early = names == {"id", "data", "label"} and sheet.is_typed
    if not (is_current or is_early):
        return None
    column = "label" if "label" in names else "cats"
    asked, kept = request.columns, request.kept_labels()

    def as_list(cell: str) -> str:
        if cell.startswith("[") or cell in kept or (cell and not _DOCCANO_JOIN.search(cell)):
            return cell
        return json.dumps(_DOCCANO_JOIN.split(cell) if cell else [])

    if not (sheet.is_typed or asked.separator or asked.multi_label is False):
        sheet = sheet.with_cells([sheet.place(column)], as_list)
    return replace(sheet, answers=Answers([column], are_json=False))


def spacy(sheet: Sheet, request: Request) -> Sheet | None:
    """`cats` has a number for each class that was decided. Other columns are never labels."""
    if not (sheet.has("text", "cats") and isinstance(sheet.first_object("cats"), dict)):
        return None
    answers = Answers([sheet.header[sheet.place("cats")]], are_json=False)
    return replace(sheet, format=f"spaCy's {sheet.format}", answers=answers)


def spacy_document(name: str, format_name: str, content: Any) -> Sheet | None:
    """Pairs of a text and its annotations, or the documents and paragraphs of spaCy 2."""
    rows: list[Object]
    match content:
        case [[str(), {"cats": _}], *_]:
            rows = [{"text": pair[0], "cats": pair[1].get("cats")} for pair in content]
        case [{"paragraphs": list()}, *_]:
            rows = [_paragraph(each) for document in content for each in document["paragraphs"]]
        case _:
            return None
    return Sheet.of_objects(name, format_name, lambda: rows, has_whole_text=True)


def _paragraph(paragraph: Any) -> Object:
    sentences = paragraph.get("sentences", ())
    words = (token["orth"] for sentence in sentences for token in sentence["tokens"])
    cats = {each["label"]: each["value"] for each in paragraph.get("cats", ())}
    return {"text": paragraph.get("raw") or " ".join(words), "cats": cats}


def prodigy(sheet: Sheet, request: Request) -> Sheet | None:
    """`db-out` writes a row for each question, with the annotator's `answer` to it.

    A question is one `label` to accept or reject, or `options` of which `accept` lists some.
    """
    asked = [*filter(None, (request.columns.label, *request.columns.label_columns))]
    trained = [request.reference.label] if request.reference and request.reference.label else []
    names = asked or ["accept", "label", *trained, *LABELS, *LABEL_SYNONYMS, *LABEL_LISTS]
    # If the user asks to learn `answer` itself, the sheet is read as a plain table.
    columns = [name for name in names if sheet.has(name) and name.casefold() != "answer"]
    verdicts = {*map(str.strip, sheet.first_cells("answer"))} - {"answer"} if columns else set()
    if not (verdicts and verdicts <= {"accept", "reject", "ignore"}):
        return None
    format_name = f"Prodigy's {sheet.format}"
    if columns[0].casefold() not in ("accept", "label"):
        return replace(sheet, format=format_name, rows=_without_rejected(sheet, columns))
    styles: set[Any] = set()

    def question(row: dict[str, str]) -> Object:
        cells = {name.casefold(): cell for name, cell in row.items()}
        styles.add((collection_in(cells.get("config", "")) or {}).get("choice_style"))
        own = {name: cell for name, cell in row.items() if name.casefold() not in _PRODIGY_COLUMNS}
        return own | {columns[0]: _decided(cells)}

    rows = sheet.rewritten("Prodigy", question)
    empty = Empty.NONE_APPLIES if "multiple" in styles else Empty.UNLABELLED
    answers = Answers(columns[:1], empty=empty, are_opinions=True)
    return Sheet.of_objects(sheet.name, format_name, lambda: rows, answers=answers)


def _without_rejected(sheet: Sheet, columns: list[str]) -> Iterator[Row]:
    """A custom recipe has its labels in other columns. Empty those unless they were accepted."""
    answer, places = sheet.place("answer"), {*map(sheet.place, columns)}
    for row in sheet.rows:
        if row[answer].strip() in ("reject", "ignore"):
            yield [MISSING if place in places else cell for place, cell in enumerate(row)]
        else:
            yield row


def _decided(cells: dict[str, str]) -> dict[str, bool] | list[str] | None:
    """What one answer decides. A `label` beside options came with the import, and is ignored."""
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


def chat(sheet: Sheet, request: Request) -> Sheet | None:
    """Conversations for fine-tuning: the user's message is the text, and the reply its label."""
    if sheet.has("text") or not (column := _messages_column(sheet)):
        return None
    # Where the labels have a column of their own, they are of the whole conversation.
    asked, trained = request.columns.label, request.reference and request.reference.label
    has_labels = any(sheet.has(x) for x in ([asked] if asked else [*LABELS, trained]) if x)

    def conversation(row: dict[str, str]) -> Object:
        turns = [_turn(message) for message in collection_in(row.pop(column) or "[]")]
        turns = [(role, text) for role, text in turns if role in (*_USERS, *_ASSISTANTS)]
        if has_labels:
            return row | {"text": "\n".join(text for role, text in turns if role in _USERS)}
        reply = turns.pop()[1] if turns and turns[-1][0] in _ASSISTANTS else ""
        # Any earlier exchanges are examples in the prompt.
        last = [text for _, text in takewhile(lambda turn: turn[0] in _USERS, turns[::-1])]
        return row | {"text": "\n".join(last[::-1]), "assistant": _label_in(reply)}

    rows = sheet.rewritten("a chat log", conversation)
    replies = Answers(["assistant"], are_json=False, empty=Empty.NONE_APPLIES)
    plain = Sheet.of_objects(sheet.name, f"chat messages in {sheet.format}", lambda: rows)
    return replace(plain, has_whole_text=True, answers=None if has_labels else replies)


def _messages_column(sheet: Sheet) -> str | None:
    for name in _CHAT_COLUMNS:
        match sheet.first_object(name):
            case [{"role": _} | {"from": _}, *_]:
                return sheet.header[sheet.place(name)]
    return None


def _turn(message: Any) -> tuple[str, str]:
    role = message.get("role") or message["from"]
    content = message.get("content") or message.get("value") or message.get("parts") or ""
    if isinstance(content, list):  # of texts, images and so on
        content = "\n".join(part["text"] for part in content if part.get("text"))
    return role.lower(), content.strip()


def _label_in(reply: str) -> Any:
    """A model that answers in JSON has its label under the object's only key."""
    found = collection_in(reply)
    if isinstance(found, dict) and len(found) == 1:
        [value] = found.values()
        return value if isinstance(value, str | list) else reply
    return reply or None


def qualtrics(sheet: Sheet, request: Request) -> Sheet | None:
    """Under the header come the questions' wording and then, in CSV only, a row of import ids."""
    is_named = sheet.has("ResponseId") or sheet.has("StartDate")
    if not sheet.header or (not is_named and (sheet.is_piped or sheet.is_typed)):
        return None
    top = [*enumerate(sheet.first_rows(4), 1)]
    ids = [number for number, row in top if any(x.startswith('{"ImportId":') for x in row)]
    wording = [number for number, row in top if is_named and {"Response ID", "Start Date"} & {*row}]
    if not (headings := ids or wording):
        return None
    rows = islice(sheet.rows, headings[0], None)
    return replace(sheet, format=f"Qualtrics's {sheet.format}", rows=rows)


def survey_monkey(sheet: Sheet, request: Request) -> Sheet | None:
    """Under the header comes a row that says what kind of answer each question takes."""
    top = sheet.first_rows(1) if sheet.has("Respondent ID") else []
    if not (top and any(top[0])) or top[0][sheet.place("Respondent ID")]:
        return None
    return replace(sheet, format=f"SurveyMonkey's {sheet.format}", rows=islice(sheet.rows, 1, None))
