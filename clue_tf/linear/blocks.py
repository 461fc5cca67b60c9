"""A sparse matrix that may be larger than memory."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from operator import iadd
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import TypeAlias

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from clue_tf.files import writing_to
from clue_tf.text.sequences import Floats

Block: TypeAlias = csr_array | csc_array

_VALUES_A_BLOCK = 4_000_000
_BLOCKS_IN_MEMORY = 3
_THREADS = 2  # more would take more memory, since each holds a block and its product


class RowBlocks:
    """The rows of `parts`, in blocks. If there are more than a few, all go to a temporary file."""

    def __init__(self, parts: Iterable[csr_array]) -> None:
        self._in_memory: list[Block] = []
        self._ends = [0]
        for by_row in _merged(parts):
            block = _layout(by_row.shape)(by_row)
            self._ends.append(self._ends[-1] + block.shape[0])
            self._in_memory.append(block)
            while self._in_memory and len(self._ends) - 1 > _BLOCKS_IN_MEMORY:
                self._write(self._in_memory.pop(0))
        self.shape = self._ends[-1], block.shape[1]

    def __iter__(self) -> Iterator[tuple[slice, Block]]:
        for number, rows in enumerate(map(slice, self._ends, self._ends[1:])):
            if self._in_memory:
                yield rows, self._in_memory[number]
                continue
            if number == 0:
                self._file.seek(0)
            arrays = tuple(np.load(self._file) for _ in range(3))
            shape = rows.stop - rows.start, self.shape[1]
            yield rows, _layout(shape)(arrays, shape)

    def __matmul__(self, weights: Floats) -> Floats:
        return np.concatenate([*self._map(lambda _, block: block @ weights)])

    def transposed_times(self, errors: Floats) -> Floats:
        return reduce(iadd, self._map(lambda rows, block: block.T @ errors[rows]))

    def squared_columns(self) -> Floats:
        sums = (block.power(2).sum(axis=0) for _, block in self)
        return sum(sums, np.zeros(self.shape[1], np.float32))

    def every(self, step: int) -> csr_array:
        """About one row in `step`."""
        return vstack([block[::step] for _, block in self], "csr")

    def _map(self, product: Callable[[slice, Block], Floats]) -> Iterator[Floats]:
        """Each block's product, in the blocks' order so that their sum is reproducible.

        `pool.map` would read every block into memory at once.
        """
        if len(self._ends) == 2:
            yield product(*next(iter(self)))
            return
        with ThreadPoolExecutor(_THREADS) as pool:
            running: deque[Future[Floats]] = deque()
            for rows, block in self:
                running.append(pool.submit(product, rows, block))
                if len(running) == _THREADS:
                    yield running.popleft().result()
            yield from (each.result() for each in running)

    def _write(self, block: Block) -> None:
        with writing_to(Path(gettempdir())):
            if not hasattr(self, "_file"):
                self._file = TemporaryFile(buffering=0)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            for array in (block.data, block.indices, block.indptr):
                np.save(self._file, array)


def _layout(shape: tuple[int, int]) -> type[Block]:
    """The layout whose products have random access only along the shorter side, for the cache."""
    return csc_array if shape[0] < shape[1] else csr_array


def _merged(parts: Iterable[csr_array]) -> Iterator[csr_array]:
    """The parts, stacked into blocks of about `_VALUES_A_BLOCK` values."""
    waiting: list[csr_array] = []
    for part in parts:
        if sum(each.nnz for each in waiting) >= _VALUES_A_BLOCK:
            block, waiting = vstack(waiting, "csr"), []
            yield block
        waiting.append(part)
    yield vstack(waiting, "csr")
