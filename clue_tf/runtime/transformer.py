"""A pretrained BERT-style encoder in NumPy. It does no work on padding."""

from typing import Any

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.encoders import Embed
from clue_tf.runtime.functions import layer_norm
from clue_tf.runtime.packing import Packed
from clue_tf.text.sequences import Floats, Integers

_ROWS_IN_CACHE = 48  # of the widest layer, so that the activation's passes stay in the processor
# erf(x / √2) is within 0.0001 of tanh(x (a + b x² + c x⁴)), for x up to where both are 1.
_A, _B, _C, _HIGHEST_SQUARE = 0.7975078843, 0.0370056460, -0.0003515168, 36.0


def piece_vectors(weights: Weights, pieces: Integers) -> Floats:
    """The rows of the token table, which is stored whole or as pointers. Pieces count from 1."""
    if "encoder.table" in weights:
        return weights["encoder.table"][pieces - 1]
    mean, deviation = weights["encoder.table.columns"]
    pointers, scales = (weights[f"encoder.table.{n}"][pieces - 1] for n in ("pointers", "scales"))
    slices = weights["encoder.table.clusters"].take(pointers, axis=0)
    vectors = slices.reshape(len(pieces), len(mean)) * scales * deviation + mean
    if "encoder.table.own" in weights:
        owners = weights["encoder.table.owners"][pieces - 1]
        vectors[owners > 0] = weights["encoder.table.own"][owners[owners > 0] - 1]
    return vectors


class TransformerEncoder:
    def __init__(self, architecture: dict[str, Any], weights: Weights) -> None:
        self._weights, self._depth = weights, architecture["depth"]
        self._heads, self._epsilon = architecture["heads"], architecture["encoder_epsilon"]

    def __call__(self, texts: Packed, embed: Embed) -> Floats:
        ids, lengths = np.empty_like(texts.ids), texts.lengths
        ids[texts.end_to_end] = texts.ids
        places = np.arange(len(ids)) - (lengths.cumsum() - lengths).repeat(lengths)
        states = piece_vectors(self._weights, ids)
        states = self._norm("norm", states, self._weights["encoder.positions"][places])
        for n in range(self._depth):
            attended = self._attend(self._dense(f"{n}.project", states), lengths)
            states = self._norm(f"{n}.first_norm", self._dense(f"{n}.merge", attended), states)
            wide = states @ self._weights[f"encoder.{n}.widen.kernel"]
            _add_bias_and_gelu(wide, self._weights[f"encoder.{n}.widen.bias"])
            states = self._norm(f"{n}.second_norm", self._dense(f"{n}.narrow", wide), states)
        return states[texts.end_to_end]

    def _attend(self, projected: Floats, lengths: Integers) -> Floats:
        """(N, 3D) -> (N, D). The texts come longest first, and those of one length go together."""
        size, start = projected.shape[1] // (3 * self._heads), 0
        attended = np.empty((len(projected), self._heads, size), np.float32)
        for negative, texts in zip(*np.unique(-lengths, return_counts=True), strict=True):
            span = slice(start, start := start - negative * texts)
            by_head = projected[span].reshape(texts, -1, 3, self._heads, size)
            queries, keys, values = by_head.transpose(2, 0, 3, 1, 4)  # each (texts, heads, T, size)
            # A row for each key, since NumPy reduces across rows quicker than along them.
            shares = keys @ queries.swapaxes(2, 3)
            shares -= shares.max(axis=2, keepdims=True)
            shares *= np.float32(size**-0.5)
            np.exp(shares, out=shares)
            shares /= shares.sum(axis=2, keepdims=True)
            out = attended[span].reshape(texts, -1, self._heads, size).swapaxes(1, 2)
            np.matmul(shares.swapaxes(2, 3), values, out=out)
        return attended.reshape(len(projected), -1)

    def _dense(self, name: str, values: Floats) -> Floats:
        values = values @ self._weights[f"encoder.{name}.kernel"]
        values += self._weights[f"encoder.{name}.bias"]
        return values

    def _norm(self, name: str, values: Floats, residual: Floats) -> Floats:
        values += residual
        scale, shift = (self._weights[f"encoder.{name}.{part}"] for part in ("scale", "shift"))
        return layer_norm(values, scale, shift, self._epsilon)


def _add_bias_and_gelu(values: Floats, bias: Floats) -> None:
    """In place. NumPy has no erf."""
    for start in range(0, len(values), _ROWS_IN_CACHE):
        x = values[start : start + _ROWS_IN_CACHE]
        x += bias
        square = np.minimum(np.square(x), _HIGHEST_SQUARE)
        gate = square * _C
        gate += _B
        gate *= square
        gate += _A
        gate *= x
        np.tanh(gate, out=gate)
        gate += 1
        x *= 0.5
        x *= gate
