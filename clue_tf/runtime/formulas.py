"""The formulas of a pretrained encoder that NumPy, Keras and the exported graphs all share.

Each takes `ops`, which is `numpy` or `keras.ops`. In the shapes, B counts the windows of a batch,
T their places, H the attention heads and D the width.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from clue_tf.model_file.container import TooNewError
from clue_tf.runtime.architectures import Operations

Array = Any
Take = Callable[[Array, Array], Array]  # gives the rows of a table that have these numbers

MASKED = -1e4  # an attention score that leaves its token no share, even in half precision

_take_rows = partial(np.take, axis=0)


def piece_vectors(
    weights: Mapping[str, Array], pieces: Array, ops: Any = np, take: Take = _take_rows
) -> Array:
    """The pieces' rows of the token table, which is stored whole or as `encoders.table` codes it.

    Pieces count from 1, since 0 is padding.
    """
    rows = ops.maximum(pieces - 1, 0)
    if "encoder.table" in weights:
        return take(weights["encoder.table"], rows)
    columns = weights["encoder.table.columns"]  # each column's mean, and its standard deviation
    slices = take(weights["encoder.table.clusters"], take(weights["encoder.table.pointers"], rows))
    vectors = ops.reshape(slices, (*ops.shape(rows), columns.shape[1]))
    vectors = vectors * take(weights["encoder.table.scales"], rows) * columns[1] + columns[0]
    if "encoder.table.own" not in weights:
        return vectors
    owners = take(weights["encoder.table.owners"], rows)
    own = take(weights["encoder.table.own"], ops.maximum(owners - 1, 0))
    return ops.where(ops.expand_dims(owners > 0, -1), own, vectors)


def table_rows(weights: Mapping[str, Array]) -> int:
    """The number of pieces in the token table."""
    return len(weights["encoder.table" if "encoder.table" in weights else "encoder.table.pointers"])


def attention_scores(
    queries: Array,
    keys: Array,
    places: Array,
    frequencies: Array | None,
    by_distance: Array | None,
    *,
    ops: Any,
    take: Take,
) -> Array:
    """The scaled dot product of each query with each key: (B, H, T, T).

    Args:
        queries: (B, H, T, size).
        keys: Of the same shape.
        places: The numbers from 0 to T - 1 as floats, of the shape (1, T).
        frequencies: For rotary positions (Su et al.), the angle by which each place turns each pair
            of a head's numbers. The head's first half pairs with its second.
        by_distance: What is added to a score, with a column for each head or one for all. The
            middle row is for a token itself, and the rows after it for the keys that follow the
            query. The first and the last row also serve all greater distances.
        ops: The library of the arrays.
        take: Takes a table's rows, by numbers that are floats.
    """
    scale = queries.shape[-1] ** -0.5
    if frequencies is not None:
        angles = ops.expand_dims(ops.expand_dims(places, 1), 3) * frequencies
        queries, keys = _turned(queries, angles, ops), _turned(keys, angles, ops)
    scores = ops.matmul(queries * scale, ops.transpose(keys, (0, 1, 3, 2)))
    if by_distance is None:
        return scores
    reach = by_distance.shape[0] // 2
    distances = ops.expand_dims(places, 1) - ops.expand_dims(places, 2)
    rows = ops.clip(distances, -reach, reach) + reach
    return scores + ops.transpose(take(by_distance, rows), (0, 3, 1, 2))


def _turned(vectors: Array, angles: Array, ops: Any) -> Array:
    first, second = ops.split(vectors, 2, axis=3)
    cos, sin = ops.cos(angles), ops.sin(angles)
    return ops.concatenate([first * cos - second * sin, second * cos + first * sin], axis=3)


def pooled(
    facts: Mapping[str, Any], states: Array, real: Array, layers: Operations, ops: Any = np
) -> Array:
    """Each window's vector of unit length, as its sentence-transformers model makes it.

    `real` (B, T, 1) is 1 for a piece and 0 for padding. `layers` has any dense layers.
    """
    counted = real
    if skipped := facts["unpooled_pieces"]:  # those of the prompt
        counted = real * ops.clip(ops.cumsum(real, axis=1) - skipped, 0, 1)
    match facts["pooling"]:
        case "first":
            vectors = states[:, 0]
        case "max":
            vectors = ops.max(states * counted + MASKED * (1 - counted), axis=1)
        case "mean":
            vectors = _mean(states, counted, ops)
        case "weighted-mean":
            vectors = _mean(states, counted * ops.cumsum(real, axis=1), ops)
        case other:
            raise TooNewError(f"the pooling {other!r}")
    for number, activation in enumerate(facts["dense"]):
        vectors = layers.dense(f"dense{number}", vectors, activation)
    return unit_length(vectors, ops)


def _mean(states: Array, weights: Array, ops: Any) -> Array:
    return ops.sum(states * weights, axis=1) / ops.maximum(ops.sum(weights, axis=1), 1)


def unit_length(vectors: Array, ops: Any = np) -> Array:
    return vectors / ops.sqrt(ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-20)


def mean_of_windows(vectors: Array, lengths: Array, ops: Any) -> Array:
    """Each text's unit vector, from its windows' vectors (texts, windows, D) and their lengths."""
    return unit_length(ops.sum(vectors * ops.expand_dims(lengths, 2), axis=1), ops)
