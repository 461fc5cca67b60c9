"""Rasa's training data, in YAML, JSON or Markdown. An example's label is its intent."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters import yaml_file
from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Row, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix, first_line, read_lines

# An entity is marked as [words](entity), [words]{"entity": …} or [words][{"entity": …}, …]
_ENTITY = re.compile(r"\[([^][]++)\](?:\([^()]++\)|\{[^{}]++\}|\[\{[^][]++\])")
_SECTION = re.compile(r"##\s*(intent|synonym|regex|lookup):(.+)")
_REMARK = re.compile(r"<!--[^<>]*+>")
_WITHOUT_EXAMPLES = {"stories", "rules", "responses"}


def read_document(name: str, format_name: str, content: Any) -> Sheet | None:
    """A project's file of stories or rules is claimed too, and has no rows."""
    keys = {*content} if isinstance(content, dict) else set()
    if "rasa_nlu_data" in keys:
        examples = content["rasa_nlu_data"].get("common_examples", ())
        rows = [[as_cell(each["text"]), as_cell(each.get("intent"))] for each in examples]
        return _sheet(name, format_name, rows)
    if "nlu" in keys or ("version" in keys and keys & _WITHOUT_EXAMPLES):
        return _sheet(name, format_name, _examples(name, content))
    return None


def is_project(folder: Path) -> bool:
    """Whether this is a project's `data` folder, where stories and rules lie beside examples."""
    paths = (*folder.glob("nlu.*"), *folder.glob("nlu/*"))
    return any(path.suffix in yaml_file.SUFFIXES for path in paths)


def read_project(folder: Path, request: Request) -> Sheet:
    rows: list[Row] = []
    for path in sorted(folder.rglob("*")):
        if path.suffix in yaml_file.SUFFIXES and not path.name.startswith("."):
            rows += _examples(str(path), yaml_file.load(path, request.encoding))
    return _sheet(str(folder), "YAML", rows)


def is_markdown(path: Path, request: Request) -> bool:
    if content_suffix(path) != ".md":
        return False
    return bool(_SECTION.match(first_line(path, request.encoding, comment="<!--")))


def read_markdown(path: Path, request: Request) -> Sheet:
    rows, intent = [], None
    for written in read_lines(path, request.encoding):
        line = _REMARK.sub("", written).strip()
        if section := _SECTION.match(line):
            intent = section[2].strip() if section[1] == "intent" else None
        elif intent and line.startswith(("-", "*", "+")):
            rows.append([_ENTITY.sub(r"\1", line[1:]), intent])
    return _sheet(str(path), "Markdown", rows)


def _sheet(name: str, format_name: str, rows: Iterable[Row]) -> Sheet:
    answers, header = Answers(["intent"], are_json=False), ["text", "intent"]
    format_name = f"Rasa's {format_name}"
    return Sheet(name, format_name, header, iter(rows), has_whole_text=True, answers=answers)


def _examples(name: str, content: Any) -> list[Row]:
    """The intents' examples. Synonyms, patterns and lookup tables are left out."""
    try:
        intents = [item for item in (content or {}).get("nlu") or () if "intent" in item]
        return [
            [_ENTITY.sub(r"\1", text), as_cell(item["intent"])]
            for item in intents
            for text in _texts(item.get("examples", ""))
        ]
    except (TypeError, AttributeError, LookupError) as error:
        raise ClueError(f"{name} does not list intents and their examples as Rasa does.") from error


def _texts(examples: Any) -> Iterator[str]:
    if isinstance(examples, str):
        lines = map(str.strip, examples.split("\n"))
        return (line[1:] for line in lines if line.startswith("-"))
    return (each if isinstance(each, str) else each["text"] for each in examples)
