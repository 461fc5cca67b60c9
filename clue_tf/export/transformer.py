"""The parts that have a pretrained encoder, built again from stock Keras layers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from keras import layers, ops

from clue_tf.export import portable
from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime import formulas
from clue_tf.runtime.architectures import by_stage, forward_pass
from clue_tf.runtime.transformer import windows_of
from clue_tf.text.windows import Windows


def frozen_scores(part: Part, saved: SavedModel, inputs: portable.Inputs) -> Tensor:
    return portable.class_scores(part, _Encoded(part, inputs["pieces"]).vectors)


def pretrained_scores(part: Part, saved: SavedModel, inputs: portable.Inputs) -> Tensor:
    texts = _Encoded(part, inputs["pieces"])
    of_windows = portable.aligned(part, texts.states, texts.real)
    aligned = part.architecture["clue_scale"] * ops.max(texts.by_text(of_windows), axis=1)
    return portable.class_scores(part, ops.concatenate([texts.vectors, aligned], axis=1))


class _Encoded:
    """The encoder's states for each window of some texts, and its vector for each text."""

    def __init__(self, part: Part, pieces: Tensor) -> None:
        facts, weights = part.architecture, part.weights
        windows, lengths, self._rows = _in_windows(pieces, windows_of(facts))
        real = ops.cast(ops.minimum(windows, 1), "float32")
        operations = partial(_StockOperations, facts, real)
        table = formulas.piece_vectors(weights, np.arange(1 + formulas.table_rows(weights)))
        self.states = forward_pass(facts, weights, operations, portable.looked_up(table, windows))
        self.real = ops.expand_dims(real, 2)  # 1 for a piece, and 0 for padding

        after_pooling = operations(by_stage(weights, 0)[0])
        vectors = self.by_text(formulas.pooled(facts, self.states, self.real, after_pooling, ops))
        self.vectors = formulas.mean_of_windows(vectors, ops.cast(lengths, "float32"), ops)

    def by_text(self, vectors: Tensor) -> Tensor:
        """(texts * windows, D) -> (texts, windows, D)"""
        return ops.take(vectors, self._rows, axis=0)


def _in_windows(pieces: Tensor, windows: Windows) -> tuple[Tensor, Tensor, Tensor]:
    """Divide padded texts as `Windows` does. Every text gets as many windows as the longest.

    Returns:
        The windows' pieces, with a row for each, and then the length and the row of each text's
        windows, as (texts, windows).
    """

    def numbered(matrix: Tensor) -> Tensor:
        return ops.cumsum(ops.ones_like(matrix), axis=1) - 1

    def numbered_throughout(matrix: Tensor) -> Tensor:
        ones = ops.ones_like(matrix)
        widths = ops.sum(ones, axis=1, keepdims=True)
        return ops.cumsum(widths, axis=0) - widths + numbered(matrix)

    def as_column(matrix: Tensor) -> Tensor:
        return ops.reshape(matrix, (-1, 1))

    # These are (texts, windows). A place in the batch counts through all of its texts.
    number = numbered(pieces[:, :: windows.room])
    first = numbered_throughout(pieces)[:, :1] + ops.zeros_like(number)
    last = first + ops.sum(ops.minimum(pieces, 1), axis=1, keepdims=True) - 1
    skipped = number * windows.room
    own = ops.clip(last - first - windows.opening - skipped, 0, windows.room)
    is_used = ops.logical_or(own > 0, ops.equal(number, 0))
    lengths = (windows.opening + own + 1) * _ones_where(is_used)

    # These have a row for each window, and a column for each of its places.
    place, length = numbered(pieces[:1, : windows.size]), as_column(lengths)
    sources = as_column(first) + place + as_column(skipped) * _ones_where(place >= windows.opening)
    sources = ops.where(place >= length - 1, as_column(last), sources)
    found = ops.take(ops.reshape(pieces, (-1,)), sources, axis=0) * _ones_where(place < length)
    return found, lengths, numbered_throughout(number)


def _ones_where(condition: Tensor) -> Tensor:
    return ops.cast(condition, "int32")


@dataclass(frozen=True)
class _StockOperations:
    """`runtime.architectures.Operations` on padded texts, in what every converter supports."""

    facts: dict[str, Any]
    real: Tensor  # (B, T), with 1 for a piece and 0 for padding
    weights: Weights

    def has(self, name: str) -> bool:
        return name in self.weights

    def at_places(self, name: str, values: Tensor) -> Tensor:
        return _rows(self.weights[name], self._places())

    def dense(self, name: str, values: Tensor, activation: str | None = None) -> Tensor:
        kernel, bias = self.weights[f"{name}.kernel"], self.weights[f"{name}.bias"]
        values = portable.dense(values, kernel, bias)
        if activation == "gelu":
            return values * (0.5 + 0.5 * ops.erf(values * 2**-0.5))
        return layers.Activation(activation)(values) if activation else values

    def layer_norm(self, name: str, values: Tensor) -> Tensor:
        return portable.layer_norm(self.weights, name, values, self.facts["encoder_epsilon"])

    def attention(self, qkv: Tensor, rotary: str | None = None, bias: str | None = None) -> Tensor:
        heads = self.facts["heads"]
        size = qkv.shape[-1] // (3 * heads)
        by_head = layers.Reshape((-1, 3 * heads, size))(qkv)
        queries, keys, values = ops.split(ops.transpose(by_head, (0, 2, 1, 3)), 3, axis=1)
        arrays = (self.weights[name] if name else None for name in (rotary, bias))
        scores = formulas.attention_scores(
            queries, keys, self._places(), *arrays, ops=ops, take=_rows
        )
        penalties = ops.expand_dims(ops.expand_dims((1 - self.real) * formulas.MASKED, 1), 1)
        attended = ops.matmul(portable.softmax(scores + penalties), values)
        return layers.Reshape((-1, heads * size))(ops.transpose(attended, (0, 2, 1, 3)))

    def dropout(self, values: Tensor) -> Tensor:
        return values

    def _places(self) -> Tensor:
        return ops.cumsum(ops.ones_like(self.real[:1, :]), axis=1) - 1


def _rows(table: np.ndarray, numbers: Tensor) -> Tensor:
    return portable.looked_up(table, ops.cast(numbers, "int32"))
