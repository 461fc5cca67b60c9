"""A table as every adapter gives it: the names of its columns, and rows of strings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple, Self, TypeVar

from clue_tf.datasets.cells import MISSING, as_cell, collection_in
from clue_tf.datasets.corpus import Empty
from clue_tf.errors import ClueError, listing
from clue_tf.limits import MOST_KEYS

Row = Sequence[str]
Object = Mapping[str, Any]  # a row as JSON has it
Item = TypeVar("Item")

SAMPLE_ROWS = 1000  # a column's content is judged by this many of the first rows


class Spilled(list[str]):
    """A row with more cells than the header has names. Its last cell holds the extra ones too."""

    problem = ""

    def error(self, header: Sequence[str]) -> ClueError:
        return ClueError(
            f"{self.problem}, {listing(filter(None, header))}. The header must be the first row, "
            "and a text that holds the separator must be in quotes."
        )


class LazyRow(Sequence[str]):
    """A row whose cells are converted only if they are read."""

    def __init__(self, cell: Callable[[Any, int], str], key: Any, width: int) -> None:
        self._cell, self._key, self._width = cell, key, width

    def __getitem__(self, index: Any) -> Any:
        return self._cell(self._key, index)

    def __len__(self) -> int:
        return self._width

    def __iter__(self) -> Iterator[str]:
        return (self._cell(self._key, index) for index in range(self._width))


class Answers(NamedTuple):
    """The columns in which a labelling tool or a format keeps the labels."""

    columns: Sequence[str]  # one for each question that was asked
    # Whether the adapter wrote the cells itself, as JSON: a list of the classes that were chosen,
    # or an object with a 0 or a 1 for each class that was decided.
    are_json: bool = True
    empty: Empty = Empty.UNLABELLED
    are_opinions: bool = False  # whether several rows may be about one text, and must be merged


@dataclass
class Sheet:
    """A header, and rows that can be read only once, since they may come from a pipe."""

    name: str  # of the source, for messages
    format: str
    header: list[str]
    rows: Iterator[Row]  # each has the header's width
    # Whether the format itself names the columns. In CSV or Excel, any row might be a header.
    is_typed: bool = True
    is_piped: bool = False  # if so, looking ahead would delay the answers of `predict`
    # Whether its text columns are the whole text, whatever columns a model was trained on.
    has_whole_text: bool = False
    # Whether a model's text columns must be there by name, so that no other may stand in.
    has_exact_names: bool = False
    is_fair_sample: bool = True  # or else a model chose its rows, or gave their labels
    answers: Answers | None = None

    @classmethod
    def of_objects(
        cls, name: str, format_name: str, objects: Callable[[], Iterable[Object]], **facts: Any
    ) -> Self:
        """A sheet with a column for each key of any row, in any letter case.

        `objects` is called twice, for the keys and for the rows, so that a file need not be held
        in memory. `facts` are the sheet's other fields.
        """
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
        return cls(name, format_name, [_tidy(each[0]) for each in columns], rows, **facts)

    def has(self, *names: str) -> bool:
        return {name.casefold() for name in names} <= {name.casefold() for name in self.header}

    def place(self, name: str) -> int:
        if name in self.header:
            return self.header.index(name)
        return [each.casefold() for each in self.header].index(name.casefold())

    def first_rows(self, count: int = SAMPLE_ROWS) -> list[Row]:
        """Look at the first rows, which stay among `rows`."""
        top, self.rows = look_ahead(self.rows, count)
        return top

    def first_cells(self, name: str) -> list[str]:
        """The first cells of a column that are not empty. There are none if it is absent."""
        if not self.has(name):
            return []
        place = self.place(name)
        return [row[place] for row in self.first_rows() if row[place]]

    def first_object(self, name: str) -> Any:
        """The first list or object among `first_cells` that is not empty, or None."""
        return next(filter(None, map(collection_in, self.first_cells(name))), None)

    def is_filler(self, row: Row) -> bool:
        """Whether a row is blank or repeats the header, as in files that were joined."""
        return not self.is_typed and (row == self.header or not any(row))

    def with_cells(self, places: Sequence[int], change: Callable[[str], str]) -> Self:
        """The same table, with `change` applied to the cells of some columns."""

        def changed(row: Row) -> Row:
            if self.is_filler(row):
                return row
            cells = copy(row) if isinstance(row, list) else [*row]  # a `Spilled` row stays one
            for place in places:
                cells[place] = change(cells[place])
            return cells

        return replace(self, rows=map(changed, self.rows))

    def rewritten(self, tool: str, change: Callable[[dict[str, str]], Object]) -> list[Object]:
        """What `change` makes of each row's cells by their names. A filler row gives {}."""
        objects: list[Object] = []
        for number, row in enumerate(self.rows, 1):
            if isinstance(row, Spilled):
                raise row.error(self.header)
            try:
                cells = dict(zip(self.header, row, strict=True))
                objects.append({} if self.is_filler(row) else change(cells))
            except (TypeError, AttributeError, LookupError) as error:
                raise ClueError(f"{self.name}: row {number} is not as {tool} writes.") from error
        return objects


def _tidy(key: str) -> str:
    return key.removeprefix("\ufeff").strip()


def look_ahead(items: Iterator[Item], count: int) -> tuple[list[Item], Iterator[Item]]:
    """Return the first items, and an iterator that still has them all.

    A broken item raises its error only when that iterator reaches it, so that `predict` can answer
    the rows before it.
    """
    top: list[Item] = []
    try:
        top.extend(islice(items, count))
    except ClueError as error:
        items = _raising(error)
    return top, chain(tuple(top), items)


def _raising(error: ClueError) -> Iterator[Any]:
    yield from ()
    raise error
