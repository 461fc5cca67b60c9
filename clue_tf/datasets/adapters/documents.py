"""The rows of a JSON or YAML document: a list of objects, or any of pandas's layouts with names."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from clue_tf.datasets.adapters.adapter import Adapter, Document, Object, sheet_of_objects
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.header import Names, count_names
from clue_tf.datasets.sheet import Sheet
from clue_tf.datasets.usual_names import likely_names
from clue_tf.errors import ClueError


def sheet_of_document(
    document: Document, request: Request, adapters: Sequence[Adapter[Document]]
) -> Sheet:
    """`adapters` know the layouts of tools, and are asked first."""
    if document.content is None:
        raise ClueError(f"{document.name} is empty.")
    for adapter in adapters:
        if adapter.is_mine(document, request):
            try:
                return adapter.read(document, request)
            except (TypeError, AttributeError, LookupError) as error:
                raise ClueError(f"{document.name} is damaged, or of an unknown layout.") from error

    def objects() -> Iterator[Object]:
        for number, row in enumerate(_rows_of(document.content, likely_names(request)), 1):
            yield checked_object(document.name, number, row)

    return sheet_of_objects(document.name, document.format, objects)


def checked_object(name: str, number: int, row: Any) -> Object:
    if not isinstance(row, dict):
        raise ClueError(f'{name}: row {number} is no JSON object, such as {{"text": "…"}}.')
    return row


def _rows_of(document: Any, names: Names) -> Iterable[Any]:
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
