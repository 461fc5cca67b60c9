"""A table as every adapter gives it: the names of its columns, and rows of strings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

from clue_tf.errors import ClueError

Row = Sequence[str]
Item = TypeVar("Item")

SAMPLE_ROWS = 1000  # by which a column's content is judged


class _Missing(str):
    pass


MISSING = _Missing()  # the empty cell that stands for a null, in the formats that have one


class Nested(str):
    """A cell that held an object, as JSON."""


class Spilled(list[str]):
    """A row with more cells than the header has names. Its last cell holds the extra ones too."""

    problem = ""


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


class Empty(Enum):
    """What a row with no class means, if no row of the data has more than one."""

    NONE_APPLIES = auto()  # it was written out, as with a 0 for every class
    UNLABELLED = auto()  # the tool writes it for a text that was skipped or not yet opened
    AMBIGUOUS = auto()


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
    name: str  # of the source, for messages
    format: str
    header: list[str]
    rows: Iterator[Row]  # each has the header's width
    # Whether the format itself names the columns. In CSV or Excel, any row might be a header.
    is_typed: bool = True
    is_piped: bool = False  # then looking ahead would hold back the answers
    # Whether its text columns are the whole text, whatever columns a model was trained on.
    has_whole_text: bool = False
    has_exact_names: bool = False  # then no other column stands in for one of a model's
    answers: Answers | None = None

    def has(self, *names: str) -> bool:
        return {name.casefold() for name in names} <= {name.casefold() for name in self.header}

    def place(self, name: str) -> int:
        if name in self.header:
            return self.header.index(name)
        return [each.casefold() for each in self.header].index(name.casefold())

    def first_rows(self, count: int = SAMPLE_ROWS) -> list[Row]:
        """They stay among `rows`."""
        top, self.rows = look_ahead(self.rows, count)
        return top

    def first_cells(self, name: str, count: int = SAMPLE_ROWS) -> list[str]:
        """Those that are not empty, of a column that the sheet need not have."""
        if not self.has(name):
            return []
        place = self.place(name)
        return [row[place] for row in self.first_rows(count) if row[place]]

    def is_filler(self, row: Row) -> bool:
        """Whether a row is blank or repeats the header, as in files that were joined."""
        return not self.is_typed and (row == self.header or not any(row))


def look_ahead(items: Iterator[Item], count: int) -> tuple[list[Item], Iterator[Item]]:
    """The first items, and all of them. A broken item raises its error only when it is reached."""
    top: list[Item] = []
    try:
        top.extend(islice(items, count))
    except ClueError as error:
        items = _raising(error)
    return top, chain(tuple(top), items)


def _raising(error: ClueError) -> Iterator[Any]:
    yield from ()
    raise error
