"""JSON Lines, and a JSON document in the shapes that pandas and labelling tools write."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clue_tf.datasets.cells import as_cell
from clue_tf.datasets.header import Names, Record, Sheet, count_names
from clue_tf.datasets.records import ENCODING_ADVICE
from clue_tf.errors import ClueError
from clue_tf.files import read_lines
from clue_tf.limits import LARGEST_JSON

_ROWS_FOR_KEYS = 1000

Row = dict[str, Any]


def json_sheet(path: Path, encoding: str, names: Names) -> Sheet:
    lines = enumerate(read_lines(path, encoding, advice=ENCODING_ADVICE, longest=LARGEST_JSON), 1)
    filled = ((number, line) for number, line in lines if line.strip())
    first = [*islice(filled, 2)]
    if len(first) != 1 and all(line.rstrip().endswith("}") for _, line in first[:1]):
        rows = (_parsed(path, line, number) for number, line in chain(first, filled))
        return Sheet("JSON Lines", _records(path, rows), is_typed=True)
    parts, size = [], 0
    for _, line in chain(first, lines):
        if (size := size + len(line)) > LARGEST_JSON:
            raise ClueError(f"{path} is over {LARGEST_JSON:,} characters. Save it as JSON Lines.")
        parts.append(line)
    document = _parsed(path, "".join(parts), first[0][0])
    return Sheet("JSON", _records(path, _rows_of(document, names)), is_typed=True)


def _parsed(path: Path, text: str, first_line: int) -> Any:
    try:
        # Numbers stay as they were written, and some programs leave tabs in a string.
        return json.loads(text.rstrip(), parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError) as error:
        raise ClueError(
            f"{path}, line {first_line + getattr(error, 'lineno', 1) - 1}, is not one whole JSON "
            'object. Save a list of objects such as {"text": "…", "label": "…"}, or one a line.'
        ) from error


def _rows_of(document: Any, names: Names) -> Iterable[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = [*document.values()]
    kinds, is_named = {*map(type, values)}, count_names(document, names)
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        columns = [*map(str, document["columns"])]
        return (
            dict(zip(columns, row, strict=False)) if isinstance(row, list) else row
            for row in document["data"]
        )
    lists = [each for each in values if isinstance(each, list) and {*map(type, each)} == {dict}]
    if len(lists) == 1 and not is_named:  # such as {"data": [...]}
        return lists[0]
    if kinds == {list} and len({*map(len, values)}) == 1:
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if kinds != {dict}:
        return [document]
    if count_names(values[0], names) > is_named:
        return values
    index = dict.fromkeys(chain(*values))
    return ({name: column.get(key) for name, column in document.items()} for key in index)


def _records(path: Path, objects: Iterable[Any]) -> Iterator[Record]:
    def checked(number: int, row: Any) -> Row:
        if not isinstance(row, dict):
            raise ClueError(f'{path}: row {number} is no JSON object, such as {{"text": "…"}}.')
        if isinstance(row.get("data"), dict) and isinstance(row.get("annotations"), list):
            try:
                row = _label_studio(row)
            except (TypeError, AttributeError) as error:
                raise ClueError(f"{path}: row {number} is not as Label Studio writes.") from error
        return {key.strip(): value for key, value in row.items()}

    rows = ((number, checked(number, row)) for number, row in enumerate(objects, 1))
    first = list(islice(rows, _ROWS_FOR_KEYS))
    spelled = {key.casefold(): key for _, row in first for key in row}
    if spelled:
        yield 0, list(spelled.values())
    for number, row in chain(first, rows):
        folded = {key.casefold(): value for key, value in row.items()}
        yield number, [as_cell(folded.get(key)) for key in spelled]


def _label_studio(task: Row) -> Row:
    """A task is unlabelled if it was skipped, or if its annotations disagree."""
    done = [each for each in task["annotations"] if not each.get("was_cancelled")]
    given = {
        tuple(
            sorted(
                x
                for part in each.get("result", ())
                for x in part.get("value", {}).get("choices", ())
            )
        )
        for each in [each for each in done if each.get("ground_truth")] or done
    }
    label = [*given.pop()] if len(given) == 1 else None
    return {"id": task.get("id")} | task["data"] | {"label": label}
