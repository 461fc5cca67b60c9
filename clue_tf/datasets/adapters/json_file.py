"""JSON Lines, and a JSON document."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clue_tf.datasets.adapters.adapter import (
    Adapter,
    Document,
    FileAdapter,
    Object,
    sheet_of_objects,
    text_lines,
)
from clue_tf.datasets.adapters.documents import checked_object, sheet_of_document
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.sheet import Sheet
from clue_tf.errors import ClueError
from clue_tf.files import LongLineError, content_suffix, display_name, is_larger
from clue_tf.limits import LARGEST_JSON, LONGEST_TEXT

Line = tuple[int, str]

# Numbers stay as they were written, and some programs leave tabs in a string.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)


class JsonFile(FileAdapter):
    suffixes = (".jsonl", ".ndjson", ".json")

    def __init__(self, documents: Sequence[Adapter[Document]]) -> None:
        self._documents = documents

    def read(self, source: Path, request: Request) -> Sheet:
        name = display_name(source)
        # A document is often one line, which must not be read whole only to be refused.
        is_large = is_larger(source, LARGEST_JSON)
        longest = min(2 * LONGEST_TEXT, LARGEST_JSON) if is_large else LARGEST_JSON

        def lines() -> Iterator[Line]:
            numbered = enumerate(text_lines(source, request.encoding, longest), 1)
            return ((number, line) for number, line in numbered if line.strip())

        rest = lines()
        try:
            first = [*islice(rest, 2)]
        except LongLineError as error:
            raise _too_large(name) from error
        if not _is_a_row_a_line(source, first):
            if is_large:
                raise _too_large(name)
            content = _parsed(name, _whole(name, chain(first, rest)), first[0][0])
            return sheet_of_document(Document(name, "JSON", content), request, self._documents)
        piped = None if source.is_file() else [*first, *rest]

        def objects() -> Iterator[Object]:
            for row, (number, line) in enumerate(lines() if piped is None else piped, 1):
                yield checked_object(name, row, _parsed(name, line, number))

        return sheet_of_objects(name, "JSON Lines", objects)


def _is_a_row_a_line(path: Path, first: list[Line]) -> bool:
    if not first:
        return True
    line = first[0][1].strip()
    if len(first) == 1:
        return line.startswith("{") and content_suffix(path) != ".json"
    return line.endswith("}") and not line.startswith("[")


def _whole(name: str, lines: Iterator[Line]) -> str:
    """With the blank lines between them, so that an error has its line's number."""
    parts, size, previous = [], 0, 0
    for number, line in lines:
        if (size := size + len(line)) > LARGEST_JSON:
            raise _too_large(name)
        if previous:
            parts.append("\n" * (number - previous - 1))
        parts.append(line)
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
