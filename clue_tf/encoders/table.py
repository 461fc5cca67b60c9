"""Storing an encoder's token table in few bytes, by product quantization.

Each row is cut into slices of a few numbers, and each slice is stored as a one-byte pointer to the
nearest of 256 clusters. Chen and Gimpel have one pointer for a whole row, but that would make
thousands of pieces alike. With slices, each piece keeps a vector of its own.
"""

from collections.abc import Callable

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.threads import one_thread
from clue_tf.text.sequences import Floats, Integers

_CLUSTERS = 256
_MOST_BYTES = 32 * 2**20  # of pointers; a larger table gets longer slices

_ROWS_SAMPLED = 4000
_SLICES_SAMPLED = 80_000
_SLICES_TO_START = 10_000
_KMEANS_ITERATIONS = 20
_KMEANS_CANDIDATES = 8
# Each step overshoots the members' mean by this factor, which halves the steps that k-means needs.
_OVER_RELAXATION = 1.7

_LONGEST_SLICE_IN_GRID = 4
_GRID_CELLS = 2**20
_GRID_REACH = 4.5  # in standard deviations

# Small enough that the arrays of one chunk stay in the processor's cache.
_ROWS_AT_ONCE = 256


def usual_slice(table: Floats) -> int:
    """The shortest slice that divides the rows and keeps the pointers to a moderate size."""
    sizes = [size for size in (2, 3, 4) if table.shape[1] % size == 0] or [1]
    return next((size for size in sizes if table.size / size <= _MOST_BYTES), sizes[-1])


def coded_bytes(table: Floats, size: int) -> int:
    """What a file takes for `coded_table(table, size)`."""
    words, width = table.shape
    return words * (width // size + 2) + 4 * _CLUSTERS * size + 8 * width


def coded_table(table: Floats, size: int | None = None) -> Weights:
    """The arrays from which `runtime.formulas.piece_vectors` rebuilds the rows."""
    words, width = table.shape
    size = size or usual_slice(table)
    mean = table.mean(axis=0)
    deviation = table[:: 1 + words // 20_000].std(axis=0) + 1e-9

    def standardised(rows: Floats) -> tuple[Floats, Floats]:
        """The rows' slices, scaled so that one set of clusters suits all, and each row's scale."""
        rows = (rows - mean) / deviation
        scales = np.sqrt(np.einsum("nd,nd->n", rows, rows)[:, None] / width) + 1e-9
        return (rows / scales).reshape(-1, size), scales

    rng = np.random.default_rng(0)
    sample, _ = standardised(table[rng.integers(words, size=_ROWS_SAMPLED)])
    pointers = np.empty((words, width // size), np.uint8)
    scales = np.empty((words, 1), np.float32)
    with one_thread():  # the products are too small for more threads to help
        clusters = _kmeans(rng.choice(sample, _SLICES_SAMPLED), rng)
        nearest = _by_grid(clusters) if size <= _LONGEST_SLICE_IN_GRID else _by_search(clusters)
        for start in range(0, words, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            slices, scales[rows] = standardised(table[rows])
            pointers[rows] = nearest(slices).reshape(-1, width // size)
    return {
        "encoder.table.pointers": pointers,
        "encoder.table.clusters": clusters,
        "encoder.table.scales": scales,
        "encoder.table.columns": np.array([mean, deviation], np.float32),
    }


def own_rows(table: Floats, pieces: Integers) -> Weights:
    """The arrays by which `pieces` keep their exact rows. An owner of 0 means no such row."""
    pieces = np.sort(pieces)  # so that the file does not show which are the commonest
    owners = np.zeros(len(table), np.int32)
    owners[pieces] = 1 + np.arange(len(pieces))
    return {"encoder.table.own": table[pieces], "encoder.table.owners": owners}


def _kmeans(points: Floats, rng: np.random.Generator) -> Floats:
    """Lloyd's algorithm. Importing scikit-learn's would take longer than this does."""
    clusters = _kmeans_plus_plus(points, rng)
    columns = points.T.astype(np.float64, order="C")
    for _ in range(_KMEANS_ITERATIONS):
        members = _by_search(clusters)(points)
        counts = np.bincount(members, minlength=len(clusters))
        sums = np.column_stack([np.bincount(members, each, len(clusters)) for each in columns])
        used = counts > 0
        clusters[used] += _OVER_RELAXATION * (sums[used] / counts[used, None] - clusters[used])
    return clusters


def _kmeans_plus_plus(points: Floats, rng: np.random.Generator) -> Floats:
    """Starting clusters. Each is the best of a few points that lie far from the earlier ones."""
    points = points[:_SLICES_TO_START]  # they are in random order, and a start needs fewer
    squares = np.square(points).sum(axis=1)
    chosen = [0]
    distances = np.square(points - points[0]).sum(axis=1)
    while len(chosen) < _CLUSTERS and distances.max() > 1e-4:
        totals = distances.cumsum(dtype=np.float64)
        candidates = totals.searchsorted(rng.random(_KMEANS_CANDIDATES) * totals[-1])
        to_candidates = squares[candidates, None] - 2 * points[candidates] @ points.T + squares
        outcomes = to_candidates.clip(0, distances)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        distances = outcomes[best]
    return points[chosen]


def _by_search(clusters: Floats) -> Callable[[Floats], Integers]:
    """A function that gives each slice's nearest cluster."""
    # The nearest cluster c has the highest x·c - |c|²/2, which is one product if x ends in a 1.
    kernel = np.vstack([clusters.T, np.square(clusters).sum(axis=1) / -2])

    def nearest(slices: Floats) -> Integers:
        slices = np.column_stack([slices, np.ones(len(slices), np.float32)])
        chunks = np.array_split(slices, 1 + len(slices) // _ROWS_AT_ONCE)
        return np.concatenate([(chunk @ kernel).argmax(axis=1) for chunk in chunks])

    return nearest


def _by_grid(clusters: Floats) -> Callable[[Floats], Integers]:
    """Like `_by_search`, but it searches once for each cell of a grid, and then looks slices up."""
    size = clusters.shape[1]
    side = int(min(_GRID_CELLS ** (1 / size), 256))
    step = 2 * _GRID_REACH / (side - 1)
    grid = np.indices([side] * size, np.float32).reshape(size, -1).T * step - _GRID_REACH
    of_cells = _by_search(clusters)(grid).astype(np.uint8)
    strides = side ** np.arange(size, dtype=np.float32)[::-1]

    def nearest(slices: Floats) -> Integers:
        cells = np.rint((slices.clip(-_GRID_REACH, _GRID_REACH) + _GRID_REACH) / step)
        return of_cells.take((cells @ strides).astype(np.intp))

    return nearest
