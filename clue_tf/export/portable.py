"""A saved model, built again from stock Keras layers, so that it runs without clue_tf.

No layer takes a mask, since converters get masked loops wrong. Padding comes after a text, so a
forward pass never sees it early; for the backward pass each text is reversed in place.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.export_inputs import ngram_part

_RECURRENT = {"lstm": layers.LSTM, "gru": layers.GRU, "rnn": layers.SimpleRNN}


def portable_model(saved: SavedModel) -> keras.Model:
    """Maps the arrays of `runtime.export_inputs` to calibrated probabilities."""
    inputs, parts, architecture = {}, [], saved.architecture
    if ngrams := ngram_part(saved):
        for name, dtype in (("ngram_ids", "int32"), ("ngram_weights", "float32")):
            inputs[name] = keras.Input((None,), dtype=dtype, name=name)
        terms = _table(ngrams.scores, inputs["ngram_ids"])
        summed = ops.sum(terms * ops.expand_dims(inputs["ngram_weights"], -1), axis=1)
        linear = _dense(summed, np.eye(len(saved.labels)), ngrams.bias)
        parts.append(linear * architecture.get("linear_factor", 1.0))
    if architecture["family"] != "ngrams":
        inputs["tokens"] = keras.Input((None, None), dtype="int32", name="tokens")
        parts.append(_network(saved, inputs["tokens"]) * architecture.get("network_factor", 1.0))
    scores = sum(parts[1:], parts[0]) * saved.confidence.factor
    return keras.Model(inputs, {"probabilities": layers.Softmax(name="probabilities")(scores)})


def _network(saved: SavedModel, pieces: Tensor) -> Tensor:
    weights, architecture = saved.weights, saved.architecture
    present = ops.cast(ops.minimum(pieces, 1), "float32")
    vectors = _table(Embeddings(weights)(np.arange(len(saved.vocabulary))), pieces)
    counts = ops.sum(present, axis=2, keepdims=True)
    vectors = ops.sum(vectors * ops.expand_dims(present, -1), axis=2) / ops.maximum(counts, 1.0)
    real = ops.minimum(counts, 1.0)  # (B, T, 1)
    # Each text's places from its last token to its first, and then zeros.
    mirror = ops.cast(ops.sum(real, axis=1, keepdims=True) - ops.cumsum(real, axis=1), "int32")

    if architecture["family"] == "compact":
        states = _recurrent(architecture["encoder"], "encoder", weights, vectors)
        is_last = real * ops.cast(1 - ops.minimum(mirror, 1), "float32")
        text = ops.sum(states * is_last, axis=1)
    else:
        backward = _recurrent("lstm", "backward", weights, ops.take_along_axis(vectors, mirror, 1))
        halves = [
            _recurrent("lstm", "forward", weights, vectors),
            ops.take_along_axis(backward, mirror, 1),
        ]
        states = _aligned(ops.concatenate(halves, axis=2), architecture, weights)
        output = ops.relu(_dense(states, weights["output.kernel"], weights["output.bias"]))
        text = ops.max(output * real, axis=1)
    return _dense(text, weights["classes.kernel"], weights["classes.bias"])


def _aligned(context: Tensor, architecture: dict[str, Any], weights: Weights) -> Tensor:
    """CluE's equations 7 to 10, and the last residual connection."""

    def add_and_norm(layer: str, values: Tensor, residual: Tensor) -> Tensor:
        norm = layers.LayerNormalization(epsilon=architecture["epsilon"])
        return _applied(
            norm, values + residual, weights[f"{layer}.scale"], weights[f"{layer}.shift"]
        )

    states, centroids = context, weights["centroids"]
    for layer in (f"layer{index}" for index in range(architecture["num_layers"])):
        if architecture["score"] == "concat":
            for_centroids, for_states = np.split(weights[f"{layer}.score_kernel"], 2)
            hidden = (
                ops.tanh(_dense(states, for_states, bias)) for bias in centroids @ for_centroids
            )
            scores = ops.concatenate(
                [_dense(h, weights[f"{layer}.score_vector"]) for h in hidden], 2
            )
        else:
            kernel = weights.get(f"{layer}.score_kernel")
            scores = _dense(states, (centroids if kernel is None else centroids @ kernel).T)
        shares = ops.exp(scores - ops.max(scores, axis=2, keepdims=True))
        shares /= ops.sum(shares, axis=2, keepdims=True)
        kronecker = ops.concatenate(
            [states * share for share in ops.split(shares, len(centroids), 2)], 2
        )
        states = add_and_norm(layer, _dense(kronecker, weights[f"{layer}.kernel"]), states)
    return add_and_norm("output", states, context)


def _recurrent(kind: str, name: str, weights: Weights, vectors: Tensor) -> Tensor:
    arrays = [weights[f"{name}.{part}"] for part in ("kernel", "recurrent_kernel", "bias")]
    options = {} if kind == "rnn" else {"use_cudnn": False}  # no other runtime has its operation
    return _applied(
        _RECURRENT[kind](len(arrays[1]), return_sequences=True, **options), vectors, *arrays
    )


def _table(table: np.ndarray, ids: Tensor) -> Tensor:
    return _applied(layers.Embedding(*table.shape, embeddings_initializer="zeros"), ids, table)


def _dense(values: Tensor, kernel: np.ndarray, *bias: np.ndarray) -> Tensor:
    return _applied(layers.Dense(kernel.shape[1], use_bias=bool(bias)), values, kernel, *bias)


def _applied(layer: keras.Layer, inputs: Tensor, *arrays: np.ndarray) -> Tensor:
    outputs = layer(inputs)
    layer.set_weights(arrays)
    return outputs
