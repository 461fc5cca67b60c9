"""The targets of texts with several labels. A cell is one class of one row: yes, no or unknown."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from clue_tf.tasks.partial_label import PartialLabel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class KnownCells:
    """Which classes each row decides.

    A row may decide nearly all classes or nearly none, so neither kind of cell is rare. But many
    rows decide the same classes, so each such set is stored once.
    """

    sets: "csr_array"  # (distinct sets, classes), with a 1 for each class that is decided
    set_of_row: NDArray[np.int32]

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.sets, self.set_of_row[rows])

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """True in each known cell. It is dense, so it is for code that holds all scores anyway."""
        return self.sets[self.set_of_row].astype(bool).toarray()

    def rows_of(self, column: int) -> NDArray[np.intp]:
        """The rows that decide one class."""
        return np.flatnonzero(self.sets[:, [column]].toarray()[self.set_of_row, 0])

    def totals(self) -> NDArray[np.float32]:
        """For each class, the number of rows that decide it."""
        rows_of_sets = np.bincount(self.set_of_row, minlength=self.sets.shape[0])
        return (self.sets.T @ rows_of_sets).astype(np.float32)


@dataclass(frozen=True)
class LabelTargets:
    """The cells of some rows. Indexing selects rows."""

    has: "csr_array"  # (rows, classes), with a 1 for each yes
    known: KnownCells | None = None  # None if no cell is unknown

    @classmethod
    def of(cls, labels: Sequence[Sequence[str]], classes: Sequence[str]) -> Self:
        has, every_class = _indicators(labels, classes), frozenset(classes)
        decided = [x.known if isinstance(x, PartialLabel) else every_class for x in labels]
        numbers = {known: number for number, known in enumerate(dict.fromkeys(decided))}
        if all(known >= every_class for known in numbers):
            return cls(has)
        set_of_row = np.array([numbers[known] for known in decided], np.int32)
        return cls(has, KnownCells(_indicators(numbers, classes), set_of_row))

    def __len__(self) -> int:
        return self.has.shape[0]

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.has[rows], None if self.known is None else self.known[rows])

    def where_known(self, values: NDArray[Any], otherwise: float) -> NDArray[Any]:
        """The (rows, classes) `values`, with `otherwise` in the unknown cells."""
        return values if self.known is None else np.where(self.known.mask, values, otherwise)


def _indicators(rows: Iterable[Collection[str]], classes: Sequence[str]) -> "csr_array":
    """A 1 where a row names a class. Other names are left out."""
    from scipy.sparse import csr_array

    number = {name: index for index, name in enumerate(classes)}
    each = [[number[name] for name in names if name in number] for names in rows]
    columns, ends = np.fromiter(chain(*each), np.int32), np.cumsum([0, *map(len, each)])
    ones = np.ones(len(columns), np.float32)
    return csr_array((ones, columns, ends), (len(each), len(classes)))
