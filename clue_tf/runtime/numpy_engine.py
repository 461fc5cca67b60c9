"""A pretrained encoder's forward pass in float32, with nothing but NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import forward_pass
from clue_tf.runtime.formulas import attention_scores
from clue_tf.runtime.functions import layer_norm
from clue_tf.text.sequences import Floats

_ROWS_IN_CACHE = 48  # of the widest layer, so that the activation's passes stay in the processor
# NumPy has no erf, but erf(x / √2) is within 0.0001 of tanh(x (A + B x² + C x⁴)).
_A = 0.7975078843
_B = 0.0370056460
_C = -0.0003515168
_HIGHEST_SQUARE = 36.0  # beyond this both are ±1, and the polynomial would turn back


class NumpyEngine:
    """A `runtime.transformer.Engine`."""

    def __init__(
        self, facts: dict[str, Any], weights: Weights, layers: int | None, sample: Floats
    ) -> None:
        operations = partial(NumpyOperations, facts)
        self._run = partial(forward_pass, facts, weights, operations, layers=layers)

    @staticmethod
    def name() -> str:
        return "float32"

    def __call__(self, vectors: Floats) -> Floats:
        return self._run(vectors)

    def product_with(self, kernel: Floats, sample: Floats) -> Callable[[Floats], Floats]:
        return lambda values: (values.reshape(-1, len(kernel)) @ kernel).reshape(
            *values.shape[:-1], -1
        )


@dataclass(frozen=True)
class NumpyOperations:
    """`Operations` on windows of one length: (B, T, D)."""

    facts: dict[str, Any]
    weights: Weights

    def has(self, name: str) -> bool:
        return name in self.weights

    def at_places(self, name: str, values: Floats) -> Floats:
        return self.weights[name][: values.shape[1]]

    def dense(self, name: str, values: Floats, activation: str | None = None) -> Floats:
        products = values.reshape(-1, values.shape[-1]) @ self.weights[f"{name}.kernel"]
        for start in range(0, len(products), _ROWS_IN_CACHE):
            rows = products[start : start + _ROWS_IN_CACHE]
            rows += self.weights[f"{name}.bias"]
            if activation:
                _IN_PLACE[activation](rows)
        return products.reshape(*values.shape[:-1], -1)

    def layer_norm(self, name: str, values: Floats) -> Floats:
        scale, shift = self.weights[f"{name}.scale"], self.weights[f"{name}.shift"]
        return layer_norm(values.copy(), scale, shift, self.facts["encoder_epsilon"])

    def attention(self, qkv: Floats, rotary: str | None = None, bias: str | None = None) -> Floats:
        windows, length, _ = qkv.shape
        by_head = qkv.reshape(windows, length, 3, self.facts["heads"], -1)
        queries, keys, values = by_head.transpose(2, 0, 3, 1, 4)
        places = np.arange(length, dtype=np.float32)[None]
        arrays = (self.weights[name] if name else None for name in (rotary, bias))
        shares = attention_scores(queries, keys, places, *arrays, ops=np, take=_take)
        shares -= shares.max(axis=3, keepdims=True)
        np.exp(shares, out=shares)
        attended = shares @ values / shares.sum(axis=3, keepdims=True)
        return attended.swapaxes(1, 2).reshape(windows, length, -1)

    def dropout(self, values: Floats) -> Floats:
        return values


def _take(table: Floats, rows: Floats) -> Floats:
    return table[rows.astype(np.intp)]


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
    "tanh": lambda x: np.tanh(x, out=x),
}
