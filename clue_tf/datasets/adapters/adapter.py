"""What every adapter can do, and help with rewriting a tool's export as a plain table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from clue_tf.datasets.cells import as_cell, collection_in
from clue_tf.datasets.corpus import Request
from clue_tf.datasets.header import spill_error
from clue_tf.datasets.sheet import MISSING, Answers, LazyRow, Row, Sheet, Spilled
from clue_tf.errors import ClueError
from clue_tf.files import ENCODING_ADVICE, content_suffix, read_lines
from clue_tf.limits import MOST_KEYS

Source = TypeVar("Source")

Object = Mapping[str, Any]


class Adapter(ABC, Generic[Source]):
    """Knows one format, or one tool's shape. The source is a path, a `Document` or a `Sheet`."""

    @abstractmethod
    def is_mine(self, source: Source, request: Request) -> bool:
        """It must use up nothing, since the source may be a pipe."""

    @abstractmethod
    def read(self, source: Source, request: Request) -> Sheet: ...


class Document(NamedTuple):
    """A JSON or YAML file that was parsed whole. Its numbers are strings, as they were written."""

    name: str
    format: str
    content: Any


class FileAdapter(Adapter[Path]):
    """For a format that is known by the end of a file's name."""

    suffixes: tuple[str, ...]

    def is_mine(self, source: Path, request: Request) -> bool:
        return content_suffix(source) in self.suffixes


def text_lines(path: Path, encoding: str, longest: int | None = None) -> Iterator[str]:
    return read_lines(path, encoding, advice=ENCODING_ADVICE, longest=longest)


def first_line(path: Path, encoding: str, comment: str | None = None) -> str:
    """The first with content, if the file can be read twice."""
    lines = map(str.strip, text_lines(path, encoding)) if path.is_file() else ()
    return next((line for line in lines if line and not (comment and line.startswith(comment))), "")


def sheet_of_objects(
    name: str, format_name: str, objects: Callable[[], Iterable[Object]], /, **facts: Any
) -> Sheet:
    """A column for each key of any row, in any letter case. `objects` is called twice."""
    keys: dict[str, None] = {}
    for row in objects():
        if not keys.keys() >= row.keys():
            keys.update(dict.fromkeys(row))
        if len(keys) > MOST_KEYS:
            raise ClueError(f"{name} has more than {MOST_KEYS:,} different keys in its rows.")
    spellings: dict[str, list[str]] = {}
    for key in keys:
        spellings.setdefault(_tidy(key).casefold(), []).append(key)
    columns = [*spellings.values()]

    def cell(row: Object, index: int) -> str:
        for key in columns[index]:
            if (value := row.get(key)) is not None:
                return as_cell(value)
        return MISSING

    rows = (LazyRow(cell, row, len(columns)) for row in objects())
    return Sheet(name, format_name, [_tidy(each[0]) for each in columns], rows, **facts)


def _tidy(key: str) -> str:
    return key.removeprefix("\ufeff").strip()


def rewritten(sheet: Sheet, tool: str, change: Callable[[dict[str, str]], Object]) -> list[Object]:
    """What `change` makes of each row, which it gets as cells by their names in the header."""
    objects: list[Object] = []
    for number, row in enumerate(sheet.rows, 1):
        if isinstance(row, Spilled):
            raise spill_error(row, sheet.header)
        try:
            is_filler = sheet.is_filler(row)
            objects.append({} if is_filler else change(dict(zip(sheet.header, row, strict=True))))
        except (TypeError, AttributeError, LookupError) as error:
            raise ClueError(f"{sheet.name}: row {number} is not as {tool} writes.") from error
    return objects


def with_cells(sheet: Sheet, places: Sequence[int], change: Callable[[str], str]) -> Sheet:
    """The same table, with the cells of some columns changed."""

    def changed(row: Row) -> Row:
        if sheet.is_filler(row):
            return row
        cells = copy(row) if isinstance(row, list) else [*row]
        for place in places:
            cells[place] = change(cells[place])
        return cells

    return replace(sheet, rows=map(changed, sheet.rows))


def questionnaire(
    sheet: Sheet, tool: str, rows: Sequence[Object], questions: Sequence[str], request: Request
) -> Sheet:
    """A table of rows that each have their `data`, and their `answers` to some of `questions`.

    Each question gets a column. Data of the same name, such as an imported label, moves aside.
    """
    # A tool's only question also goes by the usual name.
    is_label = len(questions) == 1 and request.columns.label == "label"
    columns = {question: "label" if is_label else question for question in questions}
    taken = {name.casefold() for name in columns.values()}

    def objects() -> Iterator[Object]:
        for row in rows:
            data, answers = row.get("data", {}), row.get("answers", {})
            own = {f"data.{k}" if k.casefold() in taken else k: x for k, x in data.items()}
            yield own | {columns[question]: answers.get(question) for question in questions}

    answers = Answers([*columns.values()])
    return sheet_of_objects(sheet.name, f"{tool}'s {sheet.format}", objects, answers=answers)


def agreed(answers: Iterable[Iterable[str]]) -> list[str] | None:
    """The classes that every annotator chose. None if they differ, or if there is no annotator."""
    given = {frozenset(each) for each in answers}
    return sorted(given.pop()) if len(given) == 1 else None


def classes_in(value: Any) -> list[str]:
    """An answer that is one class or a list of them, as a list."""
    return [*map(as_cell, value)] if isinstance(value, list | tuple) else [as_cell(value)]


def first_object(sheet: Sheet, name: str) -> Any:
    """The first list or object in a column that is not empty, if the sheet has that column."""
    return next(filter(None, map(collection_in, sheet.first_cells(name))), None)
