"""A pretrained encoder in NumPy. It does no work on padding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import architecture_named, by_stage
from clue_tf.runtime.functions import layer_norm
from clue_tf.runtime.packing import Packed
from clue_tf.runtime.threads import on_every_core
from clue_tf.text.sequences import Floats, Integers, Sequences

_PIECES_AT_ONCE = 1024
_ROWS_IN_CACHE = 48  # of the widest layer, so that the activation's passes stay in the processor
# NumPy has no erf, but erf(x / √2) is within 0.0001 of tanh(x (A + B x² + C x⁴)).
_A = 0.7975078843
_B = 0.0370056460
_C = -0.0003515168
_HIGHEST_SQUARE = 36.0  # beyond this both are ±1, and the polynomial would turn back

_take_rows = partial(np.take, axis=0)


def piece_vectors(weights: Weights, pieces: Any, ops: Any = np, take: Any = _take_rows) -> Any:
    """The pieces' rows of the token table, which is stored whole or as `encoders.table` codes it.

    Pieces count from 1. Keras runs this too, with its own `ops` and its own way to `take` rows.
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


def table_rows(weights: Weights) -> int:
    """The number of pieces in the token table."""
    return len(weights["encoder.table" if "encoder.table" in weights else "encoder.table.pointers"])


def unit_mean(texts: Packed, states: Floats) -> Floats:
    """The mean of each text's states, scaled to unit length."""
    sums = texts.pool(states, np.add)
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12)


class TransformerEncoder:
    """Runs the architecture that `facts` names, with a model file's "encoder.*" arrays."""

    def __init__(self, facts: dict[str, Any], weights: Weights) -> None:
        self._facts = facts
        self._weights = weights
        self._architecture = architecture_named(facts["encoder_architecture"])
        self._embedding, *self._layers = by_stage(weights, facts["depth"])

    def __call__(self, texts: Packed) -> Floats:
        """The last state of each of `texts.ids`: (N, D)."""
        ids = np.empty_like(texts.ids)
        ids[texts.end_to_end] = texts.ids
        ops = partial(_NumpyOperations, self._facts, texts.lengths)
        states = self._architecture.embed(ops(self._embedding), piece_vectors(self._weights, ids))
        for weights in self._layers:
            states = self._architecture.layer(ops(weights), states)
        return states[texts.end_to_end]

    def vectors(
        self,
        pieces: Sequences,
        pool: Callable[[Packed, Floats], Floats] = unit_mean,
        advance: Callable[[float], None] = lambda share: None,
    ) -> Floats:
        """What `pool` makes of each text's last states, in batches on every core.

        After each batch, `advance` is called with that batch's share of the work.
        """
        distinct, copies = _without_repeats(pieces)
        total = distinct.lengths.sum()

        def run(rows: Integers) -> Floats:
            texts = Packed(distinct.padded(rows))
            vectors = pool(texts, self(texts))
            advance(len(texts.ids) / total)
            return vectors

        return distinct.in_batches(run, _PIECES_AT_ONCE, on_every_core)[copies]


def _without_repeats(pieces: Sequences) -> tuple[Sequences, Integers]:
    """The distinct texts, and the number of each text among them.

    An explanation has many repeats, since deleting a word that is not read changes no piece.
    """
    first: dict[bytes, int] = {}
    texts = np.split(pieces.end_to_end(), pieces.lengths.cumsum()[:-1])
    originals = [first.setdefault(text.tobytes(), row) for row, text in enumerate(texts)]
    rows, copies = np.unique(originals, return_inverse=True)
    return pieces[rows], copies


@dataclass(frozen=True)
class _NumpyOperations:
    """`Operations` on the tokens of texts that lie end to end, the longest text first: (N, D)."""

    facts: dict[str, Any]
    lengths: Integers
    weights: Weights

    def at_places(self, name: str) -> Floats:
        starts = self.lengths.cumsum() - self.lengths
        return self.weights[name][np.arange(self.lengths.sum()) - starts.repeat(self.lengths)]

    def dense(self, name: str, values: Floats, activation: str | None = None) -> Floats:
        values = values @ self.weights[f"{name}.kernel"]
        bias = self.weights[f"{name}.bias"]
        if activation is None:
            return np.add(values, bias, out=values)
        for start in range(0, len(values), _ROWS_IN_CACHE):
            rows = values[start : start + _ROWS_IN_CACHE]
            rows += bias
            _IN_PLACE[activation](rows)
        return values

    def layer_norm(self, name: str, values: Floats) -> Floats:
        scale, shift = self.weights[f"{name}.scale"], self.weights[f"{name}.shift"]
        return layer_norm(values.copy(), scale, shift, self.facts["encoder_epsilon"])

    def attention(self, qkv: Floats) -> Floats:
        """The texts of one length go together, so that nothing needs a mask."""
        heads = self.facts["heads"]
        size = qkv.shape[1] // (3 * heads)
        attended = np.empty((len(qkv), heads, size), np.float32)
        lengths, counts = np.unique(self.lengths, return_counts=True)
        end = 0
        for length, texts in zip(lengths[::-1], counts[::-1], strict=True):
            start, end = end, end + length * texts
            by_head = qkv[start:end].reshape(texts, length, 3, heads, size)
            queries, keys, values = by_head.transpose(2, 0, 3, 1, 4)  # each (texts, heads, T, size)
            # The softmax has a row for each key, since NumPy reduces quicker across rows.
            shares = keys @ queries.swapaxes(2, 3)
            shares -= shares.max(axis=2, keepdims=True)
            shares *= np.float32(size**-0.5)
            np.exp(shares, out=shares)
            shares /= shares.sum(axis=2, keepdims=True)
            out = attended[start:end].reshape(texts, length, heads, size).swapaxes(1, 2)
            np.matmul(shares.swapaxes(2, 3), values, out=out)
        return attended.reshape(len(qkv), -1)

    def dropout(self, values: Floats) -> Floats:
        return values


def _gelu(x: Floats) -> None:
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


_IN_PLACE: dict[str, Callable[[Floats], object]] = {
    "gelu": _gelu,
    "relu": lambda x: np.maximum(x, 0, out=x),
}
