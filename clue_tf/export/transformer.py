"""The parts that have a pretrained encoder, built again from stock Keras layers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from keras import layers, ops

from clue_tf.export import portable
from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.runtime.architectures import architecture_named, by_stage
from clue_tf.runtime.transformer import piece_vectors, table_rows


def frozen_scores(part: Part, saved: SavedModel, inputs: portable.Inputs) -> Tensor:
    return portable.class_scores(part, _unit_mean(*_last_states(part, inputs["pieces"])))


def pretrained_scores(part: Part, saved: SavedModel, inputs: portable.Inputs) -> Tensor:
    states, real = _last_states(part, inputs["pieces"])
    aligned = part.architecture["clue_scale"] * portable.aligned(part, states, real)
    return portable.class_scores(part, ops.concatenate([_unit_mean(states, real), aligned], axis=1))


def _last_states(part: Part, pieces: Tensor) -> tuple[Tensor, Tensor]:
    """The encoder's last states (B, T, D), and 1 for each piece that is not padding (B, T, 1)."""
    facts = part.architecture
    architecture = architecture_named(facts["encoder_architecture"])
    of_embedding, *of_layers = by_stage(part.weights, facts["depth"])
    real = ops.cast(ops.minimum(pieces, 1), "float32")
    operations = partial(_StockOperations, facts, real)
    table = piece_vectors(part.weights, np.arange(1 + table_rows(part.weights)))
    states = architecture.embed(operations(of_embedding), portable.looked_up(table, pieces))
    for weights in of_layers:
        states = architecture.layer(operations(weights), states)
    return states, ops.expand_dims(real, 2)


def _unit_mean(states: Tensor, real: Tensor) -> Tensor:
    total = ops.sum(states * real, axis=1)
    return total / ops.sqrt(ops.sum(total * total, axis=1, keepdims=True))


@dataclass(frozen=True)
class _StockOperations:
    """`runtime.architectures.Operations` on padded texts, in what every converter supports."""

    facts: dict[str, Any]
    real: Tensor  # (B, T), with 1 for a piece and 0 for padding
    weights: Weights

    def at_places(self, name: str) -> Tensor:
        # Padding gets the first place, since it may reach past the end of the table.
        places = (ops.cumsum(self.real, axis=1) - 1) * self.real
        return portable.looked_up(self.weights[name], ops.cast(places, "int32"))

    def dense(self, name: str, values: Tensor, activation: str | None = None) -> Tensor:
        kernel, bias = self.weights[f"{name}.kernel"], self.weights[f"{name}.bias"]
        values = portable.dense(values, kernel, bias)
        if activation == "gelu":
            return values * (0.5 + 0.5 * ops.erf(values * 2**-0.5))
        return layers.Activation(activation)(values) if activation else values

    def layer_norm(self, name: str, values: Tensor) -> Tensor:
        return portable.layer_norm(self.weights, name, values, self.facts["encoder_epsilon"])

    def attention(self, qkv: Tensor) -> Tensor:
        heads = self.facts["heads"]
        size = qkv.shape[-1] // (3 * heads)
        by_head = layers.Reshape((-1, 3 * heads, size))(qkv)
        queries, keys, values = ops.split(ops.transpose(by_head, (0, 2, 1, 3)), 3, axis=1)
        scores = ops.matmul(queries, ops.transpose(keys, (0, 1, 3, 2))) * size**-0.5
        penalties = ops.expand_dims(ops.expand_dims((self.real - 1) * 1e4, 1), 1)  # for padding
        attended = ops.matmul(portable.softmax(scores + penalties), values)
        return layers.Reshape((-1, heads * size))(ops.transpose(attended, (0, 2, 1, 3)))

    def dropout(self, values: Tensor) -> Tensor:
        return values
