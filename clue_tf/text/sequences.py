"""Many texts' word ids, stored end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.float32]

PADDING = 0
UNKNOWN = 1


def slices_of(sizes: Integers, total: int) -> list[slice]:
    """Consecutive slices, in each of which the `sizes` add up to about `total`."""
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // total)) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts, len(sizes)])]


@dataclass(frozen=True)
class Sequences:
    """Text i is `ids[starts[i] : starts[i] + lengths[i]]`. An id may also be a vector."""

    ids: Integers
    starts: Integers
    lengths: Integers

    @classmethod
    def of(cls, ids: Integers, lengths: Integers) -> Self:
        return cls(ids, lengths.cumsum() - lengths, lengths)

    def never_empty(self) -> Self:
        """An empty text becomes one unknown token, since pooling and cuDNN both need one."""
        if self.lengths.all():
            return self
        ids = np.insert(self.ids, self.starts[self.lengths == 0], UNKNOWN)
        return self.of(ids, np.maximum(self.lengths, 1))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: slice | Integers) -> Self:
        return type(self)(self.ids, self.starts[rows], self.lengths[rows])

    def cut(self, max_length: int) -> Self:
        return type(self)(self.ids, self.starts, np.minimum(self.lengths, max_length))

    def end_to_end(self) -> Integers:
        """Every text's ids, without those that `cut` left behind."""
        shifts = self.starts - (self.lengths.cumsum() - self.lengths)
        places = np.repeat(shifts, self.lengths)
        places += np.arange(len(places))
        return self.ids.take(places, axis=0)

    def batches(self, size: int) -> list[Integers]:
        """Row numbers, longest text first, in groups of about `size` tokens."""
        longest_first = np.argsort(-self.lengths, kind="stable")
        return [longest_first[part] for part in slices_of(self.lengths[longest_first], size)]

    def in_batches(self, run: Callable[[Integers], NDArray[Any]], size: int) -> NDArray[np.float32]:
        """Call `run` on each of `batches`, and return its results in the order of the texts."""
        batches = self.batches(size)
        results = np.vstack([*map(run, batches)]).astype(np.float32)
        return results[np.argsort(np.concatenate(batches))]

    def padded(self, rows: Integers, width: int | None = None) -> Integers:
        """Return the texts `rows` as a matrix, padded on the right to `width` or the longest."""
        lengths = self.lengths[rows]
        steps = np.arange(width or lengths.max())
        ids = self.ids.take(self.starts[rows, None] + steps, axis=0, mode="clip")
        ids[steps >= lengths[:, None]] = PADDING
        return ids
