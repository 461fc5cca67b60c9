"""Rasa's training data, in YAML, JSON or Markdown. An example's label is its intent."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters.adapter import Adapter, Document, first_line, text_lines
from clue_tf.datasets.adapters.yaml_file import YamlFile, load_yaml
from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Answers, Row, Sheet
from clue_tf.errors import ClueError
from clue_tf.files import content_suffix

# [words](entity), [words]{"entity": …} or [words][{"entity": …}, …]
_ENTITY = re.compile(r"\[([^][]++)\](?:\([^()]++\)|\{[^{}]++\}|\[\{[^][]++\])")
_SECTION = re.compile(r"##\s*(intent|synonym|regex|lookup):(.+)")
_REMARK = re.compile(r"<!--[^<>]*+>")
_WITHOUT_EXAMPLES = {"stories", "rules", "responses"}


class RasaDocument(Adapter[Document]):
    def is_mine(self, source: Document, request: Request) -> bool:
        keys = {*source.content} if isinstance(source.content, dict) else set()
        is_of_project = "version" in keys and keys & _WITHOUT_EXAMPLES
        return bool(keys & {"nlu", "rasa_nlu_data"} or is_of_project)

    def read(self, source: Document, request: Request) -> Sheet:
        if "rasa_nlu_data" in source.content:
            examples = source.content["rasa_nlu_data"].get("common_examples", ())
            rows = [[as_cell(each["text"]), as_cell(each.get("intent"))] for each in examples]
            return _sheet(source.name, source.format, rows)
        return _sheet(source.name, source.format, _examples(source.name, source.content))


class RasaFolder(Adapter[Path]):
    """A project's folder `data`, in which stories and rules lie beside the examples."""

    def is_mine(self, source: Path, request: Request) -> bool:
        paths = (*source.glob("nlu.*"), *source.glob("nlu/*"))
        return any(path.suffix in YamlFile.suffixes for path in paths)

    def read(self, source: Path, request: Request) -> Sheet:
        rows: list[Row] = []
        for path in sorted(source.rglob("*")):
            if path.suffix in YamlFile.suffixes and not path.name.startswith("."):
                rows += _examples(str(path), load_yaml(path, request.encoding))
        return _sheet(str(source), "YAML", rows)


class RasaMarkdown(Adapter[Path]):
    def is_mine(self, source: Path, request: Request) -> bool:
        if content_suffix(source) != ".md":
            return False
        return bool(_SECTION.match(first_line(source, request.encoding, comment="<!--")))

    def read(self, source: Path, request: Request) -> Sheet:
        rows, intent = [], None
        for written in text_lines(source, request.encoding):
            line = _REMARK.sub("", written).strip()
            if section := _SECTION.match(line):
                intent = section[2].strip() if section[1] == "intent" else None
            elif intent and line.startswith(("-", "*", "+")):
                rows.append([_ENTITY.sub(r"\1", line[1:]), intent])
        return _sheet(str(source), "Markdown", rows)


def _sheet(name: str, format_name: str, rows: Iterable[Row]) -> Sheet:
    answers, header = Answers(["intent"], are_json=False), ["text", "intent"]
    format_name = f"Rasa's {format_name}"
    return Sheet(name, format_name, header, iter(rows), has_whole_text=True, answers=answers)


def _examples(name: str, content: Any) -> list[Row]:
    """Those of the intents, and not those of synonyms, patterns and lookup tables."""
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
