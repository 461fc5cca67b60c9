"""JSON Lines, and documents of JSON or YAML that are parsed whole.

A document is a list of objects, one of pandas's layouts, or the training data of Rasa or spaCy.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters import rasa, tools, yaml_file
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Object, Sheet
from clue_tf.datasets.usual_names import Names, count_names
from clue_tf.errors import ClueError
from clue_tf.files import LongLineError, content_suffix, display_name, is_larger, read_lines
from clue_tf.limits import LARGEST_JSON, LONGEST_TEXT

Line = tuple[int, str]  # its number, and its text

# Each takes a document's name, format and content, and returns None if it is not that tool's.
TOOL_DOCUMENTS = (rasa.read_document, tools.spacy_document)
# Numbers stay as they were written, and some programs leave tabs in a string.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


def read_yaml(path: Path, request: Request) -> Sheet:
    return _sheet_of_document(str(path), "YAML", yaml_file.load(path, request.encoding), request)


def read_json(path: Path, request: Request) -> Sheet:
    """The first lines, and not the suffix, tell JSON Lines from a document."""
    name = display_name(path)
    # A document is often one line, which must not be read whole only to be refused.
    is_large = is_larger(path, LARGEST_JSON)
    longest = min(2 * LONGEST_TEXT, LARGEST_JSON) if is_large else LARGEST_JSON

    def lines() -> Iterator[Line]:
        numbered = enumerate(read_lines(path, request.encoding, longest=longest), 1)
        return ((number, line) for number, line in numbered if line.strip())

    rest = lines()
    try:
        first = [*islice(rest, 2)]
    except LongLineError as error:
        raise _too_large(name) from error
    if not _is_json_lines(path, first):
        if is_large:
            raise _too_large(name)
        content = _parsed(name, _whole(name, chain(first, rest)), 1)
        return _sheet_of_document(name, "JSON", content, request)
    piped = None if path.is_file() else [*first, *rest]

    def objects() -> Iterator[Object]:
        numbered = lines() if piped is None else piped
        return _checked(name, (_parsed(name, line, number) for number, line in numbered))

    return Sheet.of_objects(name, "JSON Lines", objects)


def _is_json_lines(path: Path, first: list[Line]) -> bool:
    if not first:
        return True
    line = first[0][1].strip()
    if len(first) == 1:
        return line.startswith("{") and content_suffix(path) != ".json"
    return line.endswith("}") and not line.startswith("[")


def _whole(name: str, lines: Iterator[Line]) -> str:
    """Join the lines, and put the blank ones back so that an error gets the right line number."""
    parts, size, previous = [], 0, 0
    for number, line in lines:
        size += len(line)
        if size > LARGEST_JSON:
            raise _too_large(name)
        parts.append("\n" * (number - previous - 1) + line)
        previous = number
    return "".join(parts)


def _too_large(name: str) -> ClueError:
    return ClueError(f"{name} is over the limit of {LARGEST_JSON:,} bytes. Save it as JSON Lines.")


def _parsed(name: str, text: str, first_line: int) -> Any:
    try:
        return _DECODER.decode(text.rstrip())
    except (ValueError, RecursionError) as error:
        raise ClueError(
            f"{name}, line {first_line + getattr(error, 'lineno', 1) - 1}, is not one whole JSON "
            'object. Save a list of objects such as {"text": "…", "label": "…"}, or one a line.'
        ) from error


def _checked(name: str, rows: Iterable[Any]) -> Iterator[Object]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise ClueError(f'{name}: row {number} is no JSON object, such as {{"text": "…"}}.')
        yield row


def _sheet_of_document(name: str, format_name: str, content: Any, request: Request) -> Sheet:
    if content is None:
        raise ClueError(f"{name} is empty.")
    try:
        for read in TOOL_DOCUMENTS:
            if sheet := read(name, format_name, content):
                return sheet
    except (TypeError, AttributeError, LookupError) as error:
        raise ClueError(f"{name} is damaged, or of an unknown layout.") from error
    names = request.likely_names()
    return Sheet.of_objects(name, format_name, lambda: _checked(name, _rows_of(content, names)))


def _rows_of(document: Any, names: Names) -> Iterable[Any]:
    """The rows of a list of objects, or of any layout that `DataFrame.to_json` can write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = [*document.values()]
    kinds, named = {*map(type, values)}, count_names(document, names)
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        columns = [*map(str, document["columns"])]
        return (
            dict(zip(columns, row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        )
    lists = [each for each in values if isinstance(each, list) and {*map(type, each)} == {dict}]
    if len(lists) == 1 and not named:  # such as {"data": [...]}
        return lists[0]
    if kinds == {list} and len({*map(len, values)}) == 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if kinds != {dict}:
        return [document]
    # Objects in an object are columns, unless their keys look more like the columns' names.
    is_of_columns = all(key.isdecimal() for key in values[0])
    has_nested = any(isinstance(each, dict | list) for each in values[0].values())
    if count_names(values[0], names) > named or (has_nested and not (named or is_of_columns)):
        return values
    index = dict.fromkeys(chain(*values))
    return ({name: column.get(key) for name, column in document.items()} for key in index)
