"""Conversations for fine-tuning a chat model: the user's message, and the reply as its label."""

from itertools import takewhile
from typing import Any

from clue_tf.datasets.adapters.adapter import (
    Adapter,
    Object,
    first_object,
    rewritten,
    sheet_of_objects,
)
from clue_tf.datasets.cells import collection_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Empty, Sheet
from clue_tf.datasets.usual_names import LABELS

# OpenAI's and Anthropic's name, ShareGPT's, and Gemini's.
_COLUMNS = ("messages", "conversations", "conversation", "contents")
_USERS, _ASSISTANTS = ("user", "human"), ("assistant", "gpt", "model")
_REPLY = "assistant"


class Chat(Adapter[Sheet]):
    def is_mine(self, source: Sheet, request: Request) -> bool:
        return not source.has("text") and _column(source) is not None

    def read(self, source: Sheet, request: Request) -> Sheet:
        column, asked = _column(source) or "", request.columns.label
        # Where the labels have a column of their own, they are of the whole conversation.
        trained = request.reference.label if request.reference else None
        has_labels = any(source.has(x) for x in ([asked] if asked else [*LABELS, trained]) if x)

        def conversation(row: dict[str, str]) -> Object:
            turns = [_turn(message) for message in collection_in(row.pop(column) or "[]")]
            turns = [(role, text) for role, text in turns if role in (*_USERS, *_ASSISTANTS)]
            if has_labels:
                return row | {"text": "\n".join(text for role, text in turns if role in _USERS)}
            reply = turns.pop()[1] if turns and turns[-1][0] in _ASSISTANTS else ""
            # Any earlier exchanges are examples in the prompt.
            last = [text for _, text in takewhile(lambda turn: turn[0] in _USERS, turns[::-1])]
            return row | {"text": "\n".join(last[::-1]), _REPLY: _label(reply)}

        rows = rewritten(source, "a chat log", conversation)
        answers = (
            None if has_labels else Answers([_REPLY], are_json=False, empty=Empty.NONE_APPLIES)
        )
        name = f"chat messages in {source.format}"
        return sheet_of_objects(
            source.name, name, lambda: rows, has_whole_text=True, answers=answers
        )


def _column(sheet: Sheet) -> str | None:
    for name in _COLUMNS:
        messages = first_object(sheet, name)
        first = messages[0] if isinstance(messages, list) else None
        if isinstance(first, dict) and first.keys() & {"role", "from"}:
            return sheet.header[sheet.place(name)]
    return None


def _turn(message: Any) -> tuple[str, str]:
    role = message.get("role") or message["from"]
    content = message.get("content") or message.get("value") or message.get("parts") or ""
    if isinstance(content, list):  # of texts, images and so on
        content = "\n".join(part["text"] for part in content if part.get("text"))
    return role.lower(), content.strip()


def _label(reply: str) -> Any:
    """A model that answers in JSON has its label under the object's only key."""
    found = collection_in(reply)
    if isinstance(found, dict) and len(found) == 1:
        [value] = found.values()
        return value if isinstance(value, str | list) else reply
    return reply or None
