"""A token table as Chen and Gimpel's pointers to clusters, with a pointer for each slice of a row.

One pointer for a whole row would make thousands of pieces alike. With a byte for every two or three
numbers, each piece stays itself, and so do the languages that the training texts never use.
"""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from clue_tf.model_file.saved_model import Weights
from clue_tf.text.sequences import Floats

_CLUSTERS = 256
_MOST_BYTES = 32 * 2**20
_LIMIT = 4.5  # standard deviations, within which the grid lies
_SLICES_SAMPLED, _GRID_CELLS, _ROWS_AT_ONCE = 40_000, 2**20, 8192


def coded_table(table: Floats) -> Weights:
    """The arrays from which `runtime.transformer.piece_vectors` rebuilds the rows."""
    words, width = table.shape
    sizes = [size for size in (2, 3, 4) if width % size == 0] or [1]
    size = next((size for size in sizes if table.size / size <= _MOST_BYTES), sizes[-1])
    mean, deviation = table.mean(axis=0), table[:: 1 + words // 20_000].std(axis=0) + 1e-9

    def standardised(rows: Floats) -> tuple[Floats, Floats]:
        """The rows' slices, which are now all spread alike, and each row's scale."""
        rows = (rows - mean) / deviation
        scales = np.sqrt(np.square(rows).mean(axis=1, keepdims=True)) + 1e-9
        return (rows / scales).reshape(len(rows), -1, size), scales

    rng = np.random.default_rng(0)
    sample = standardised(table[rng.integers(words, size=4000)])[0].reshape(-1, size)
    sample = np.unique(rng.choice(sample, _SLICES_SAMPLED), axis=0)
    # A search for each of millions of slices would take a minute, so a fine grid is searched.
    side = int(min(_GRID_CELLS ** (1 / size), 256))
    grid = np.indices([side] * size, np.float32).reshape(size, -1).T * (2 * _LIMIT / (side - 1))
    with threadpool_limits(1):  # with several threads the sums would differ from run to run
        means = KMeans(min(_CLUSTERS, len(sample)), n_init=1, max_iter=40, random_state=0)
        clusters = means.fit(sample).cluster_centers_.astype(np.float32)
    nearest = pairwise_distances_argmin(grid - _LIMIT, clusters).astype(np.uint8)

    pointers, scales = np.empty((words, width // size), np.uint8), np.empty((words, 1), np.float32)
    for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, words, _ROWS_AT_ONCE)):
        slices, scales[rows] = standardised(table[rows])
        cells = np.rint((slices.clip(-_LIMIT, _LIMIT) + _LIMIT) * ((side - 1) / (2 * _LIMIT)))
        pointers[rows] = nearest.reshape([side] * size)[*np.moveaxis(cells.astype(np.intp), 2, 0)]
    return {
        "encoder.table.pointers": pointers,
        "encoder.table.clusters": clusters,
        "encoder.table.scales": scales,
        "encoder.table.columns": np.array([mean, deviation], np.float32),
    }
