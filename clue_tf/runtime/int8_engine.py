"""A pretrained encoder's forward pass in ONNX Runtime, whose matrix products are in int8."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnxruntime

from clue_tf.model_file.saved_model import Weights
from clue_tf.runtime.architectures import forward_pass
from clue_tf.runtime.int8_products import AddProduct, add_product, signed_is_exact
from clue_tf.runtime.numpy_engine import NumpyOperations
from clue_tf.runtime.onnx_graph import INPUT, Graph
from clue_tf.text.sequences import Floats

ACTIVATIONS = {"gelu": "com.microsoft:Gelu", "relu": "Relu", "tanh": "Tanh"}


class Int8Engine:
    """A `runtime.transformer.Engine`."""

    def __init__(
        self, facts: dict[str, Any], weights: Weights, layers: int | None, sample: Floats
    ) -> None:
        graph, self._add_product = Graph(), partial(add_product, signed=signed_is_exact())
        states = add_encoder(graph, facts, weights, INPUT, sample, self._add_product, layers)
        self._run = graph.compiled(states)

    @staticmethod
    def name() -> str:
        return f"int8 in ONNX Runtime {onnxruntime.__version__}"

    def __call__(self, vectors: Floats) -> Floats:
        return self._run(vectors)

    def product_with(self, kernel: Floats, sample: Floats) -> Callable[[Floats], Floats]:
        graph, no_bias = Graph(), np.zeros(kernel.shape[1], np.float32)
        return graph.compiled(self._add_product(graph, INPUT, kernel, no_bias, sample))


def add_encoder(
    graph: Graph,
    facts: dict[str, Any],
    weights: Weights,
    vectors: str,
    sample: Floats,
    add_product: AddProduct,
    layers: int | None = None,
) -> str:
    """Add the forward pass over the pieces' `vectors` to a graph, and name the states."""
    tables: dict[bytes, str] = {}

    def operations(stage: Weights) -> _Operations:
        return _Operations(graph, NumpyOperations(facts, stage), add_product, tables)

    return forward_pass(facts, weights, operations, _Value(graph, vectors, sample), layers).name


@dataclass(frozen=True)
class _Value:
    """A value of the graph, and what it is for the sample."""

    graph: Graph
    name: str
    sample: Floats

    def __add__(self, other: "_Value") -> "_Value":
        return self.then("Add", other.name, sample=self.sample + other.sample)

    def __mul__(self, other: "_Value") -> "_Value":
        return self.then("Mul", other.name, sample=self.sample * other.sample)

    def then(self, operator: str, *inputs: Any, sample: Floats, **attributes: Any) -> "_Value":
        name = self.graph.node(operator, self.name, *inputs, **attributes)
        return _Value(self.graph, name, sample)


@dataclass(frozen=True)
class _Operations:
    """`Operations` that add nodes to the graph, and run the sample through NumPy beside them."""

    graph: Graph
    numpy: NumpyOperations
    add_product: AddProduct
    tables: dict[bytes, str]  # the attention biases so far, which many layers share

    def has(self, name: str) -> bool:
        return self.numpy.has(name)

    def at_places(self, name: str, values: _Value) -> _Value:
        rows = self._cut(self.numpy.weights[name], 0, to_length_of=values)
        return _Value(self.graph, rows, self.numpy.at_places(name, values.sample))

    def dense(self, name: str, values: _Value, activation: str | None = None) -> _Value:
        kernel, bias = self.numpy.weights[f"{name}.kernel"], self.numpy.weights[f"{name}.bias"]
        result = self.add_product(self.graph, values.name, kernel, bias, values.sample)
        if activation:
            result = self.graph.node(ACTIVATIONS[activation], result)
        return _Value(self.graph, result, self.numpy.dense(name, values.sample, activation))

    def layer_norm(self, name: str, values: _Value) -> _Value:
        scale, shift = self.numpy.weights[f"{name}.scale"], self.numpy.weights[f"{name}.shift"]
        epsilon, sample = self.numpy.facts["encoder_epsilon"], values.sample
        sample = self.numpy.layer_norm(name, sample)
        return values.then("LayerNormalization", scale, shift, epsilon=epsilon, sample=sample)

    def attention(self, qkv: _Value, rotary: str | None = None, bias: str | None = None) -> _Value:
        queries, keys, values = self.graph.nodes(3, "Split", qkv.name, axis=2, num_outputs=3)
        if rotary:
            queries, keys = (self._turned(each, rotary) for each in (queries, keys))
        # The inputs before the bias are for a projection's own bias and for padding.
        last = [None, None, self._by_distance(bias, qkv)] if bias else []
        operator, heads = "com.microsoft:MultiHeadAttention", self.numpy.facts["heads"]
        attended = self.graph.node(operator, queries, keys, values, *last, num_heads=heads)
        return _Value(self.graph, attended, self.numpy.attention(qkv.sample, rotary, bias))

    def dropout(self, values: _Value) -> _Value:
        return values

    def _turned(self, vectors: str, rotary: str) -> str:
        places = np.arange(self.numpy.facts["window"], dtype=np.float32)
        angles, first_place = np.outer(places, self.numpy.weights[rotary]), [0]
        operator = "com.microsoft:RotaryEmbedding"
        return self.graph.node(operator, vectors, first_place, np.cos(angles), np.sin(angles))

    def _by_distance(self, bias: str, qkv: _Value) -> str:
        """The bias of each query and key: (1, H, T, T)."""
        table = self.numpy.weights[bias]
        if table.tobytes() not in self.tables:
            places, reach = np.arange(self.numpy.facts["window"]), len(table) // 2
            rows = np.clip(places - places[:, None], -reach, reach) + reach
            whole = table.T[None, :, rows]
            of_queries = self._cut(whole, 2, to_length_of=qkv)
            self.tables[table.tobytes()] = self._cut(of_queries, 3, to_length_of=qkv)
        return self.tables[table.tobytes()]

    def _cut(self, values: Any, axis: int, to_length_of: _Value) -> str:
        length = self.graph.node("Shape", to_length_of.name, start=1, end=2)
        return self.graph.node("Slice", values, [0], length, [axis])
