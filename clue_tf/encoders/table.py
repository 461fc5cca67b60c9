"""A token table as Chen and Gimpel's pointers to clusters, with a pointer for each slice of a row.

One pointer for a whole row would make thousands of pieces alike. With a byte for every two or three
numbers, each piece stays itself, and so do the languages that the training texts never use.
"""

from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from clue_tf.model_file.saved_model import Weights
from clue_tf.text.sequences import Floats, Integers

_CLUSTERS, _LONGEST_IN_GRID = 256, 4
_MOST_BYTES = 32 * 2**20
_LIMIT = 4.5  # standard deviations, within which the grid lies
_SLICES_SAMPLED, _GRID_CELLS, _ROWS_AT_ONCE = 40_000, 2**20, 8192


def usual_slice(table: Floats) -> int:
    sizes = [size for size in (2, 3, 4) if table.shape[1] % size == 0] or [1]
    return next((size for size in sizes if table.size / size <= _MOST_BYTES), sizes[-1])


def coded_bytes(table: Floats, size: int) -> int:
    """What a file takes for `coded_table(table, size)`."""
    words, width = table.shape
    return words * (width // size + 2) + 4 * _CLUSTERS * size + 8 * width


def coded_table(table: Floats, size: int | None = None) -> Weights:
    """The arrays from which `runtime.transformer.piece_vectors` rebuilds the rows."""
    (words, width), size = table.shape, size or usual_slice(table)
    mean, deviation = table.mean(axis=0), table[:: 1 + words // 20_000].std(axis=0) + 1e-9

    def standardised(rows: Floats) -> tuple[Floats, Floats]:
        """The rows' slices, which are now all spread alike, and each row's scale."""
        rows = (rows - mean) / deviation
        scales = np.sqrt(np.square(rows).mean(axis=1, keepdims=True)) + 1e-9
        return (rows / scales).reshape(len(rows), -1, size), scales

    rng = np.random.default_rng(0)
    sample = standardised(table[rng.integers(words, size=4000)])[0].reshape(-1, size)
    sample = np.unique(rng.choice(sample, _SLICES_SAMPLED), axis=0)
    with threadpool_limits(1):  # with several threads the sums would differ from run to run
        means = KMeans(min(_CLUSTERS, len(sample)), n_init=1, max_iter=40, random_state=0)
        clusters = means.fit(sample).cluster_centers_.astype(np.float32)
    nearest = _by_grid(clusters) if size <= _LONGEST_IN_GRID else _by_search(clusters)

    pointers, scales = np.empty((words, width // size), np.uint8), np.empty((words, 1), np.float32)
    for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, words, _ROWS_AT_ONCE)):
        slices, scales[rows] = standardised(table[rows])
        pointers[rows] = nearest(slices.reshape(-1, size)).reshape(slices.shape[:2])
    return {
        "encoder.table.pointers": pointers,
        "encoder.table.clusters": clusters,
        "encoder.table.scales": scales,
        "encoder.table.columns": np.array([mean, deviation], np.float32),
    }


def own_rows(table: Floats, pieces: Integers) -> Weights:
    """As in the poster's mixture, these pieces keep their rows. Owner 0 means none."""
    pieces = np.sort(pieces)  # so that the file does not show how often the rows have each
    owners = np.zeros(len(table), np.int32)
    owners[pieces] = 1 + np.arange(len(pieces))
    return {"encoder.table.own": table[pieces], "encoder.table.owners": owners}


def _by_search(clusters: Floats) -> Callable[[Floats], np.ndarray]:
    return lambda slices: pairwise_distances_argmin(slices, clusters)


def _by_grid(clusters: Floats) -> Callable[[Floats], np.ndarray]:
    """A search for each of millions of short slices would take a minute, so a grid is searched."""
    size = clusters.shape[1]
    side = int(min(_GRID_CELLS ** (1 / size), 256))
    grid = np.indices([side] * size, np.float32).reshape(size, -1).T * (2 * _LIMIT / (side - 1))
    of_cells = _by_search(clusters)(grid - _LIMIT).astype(np.uint8).reshape([side] * size)

    def nearest(slices: Floats) -> np.ndarray:
        cells = np.rint((slices.clip(-_LIMIT, _LIMIT) + _LIMIT) * ((side - 1) / (2 * _LIMIT)))
        return of_cells[*cells.astype(np.intp).T]

    return nearest
