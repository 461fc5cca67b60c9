"""A saved model, built again from stock Keras layers, so that it runs without clue_tf.

No layer takes a mask, since converters get masked loops wrong. Padding comes after a text, so a
forward pass never sees it early; for the backward pass each text is reversed in place.
"""

from pkgutil import resolve_name

import keras
import numpy as np
from keras import layers, ops

from clue_tf.layers.cluster_align import alignment_scores
from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import SavedModel, Weights
from clue_tf.model_kinds import families
from clue_tf.models.encoders import recurrent
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.ngrams import KeySum, LinearPath, NgramSum

Inputs = dict[str, Tensor]


def portable_model(saved: SavedModel, example: dict[str, np.ndarray]) -> keras.Model:
    """Maps arrays like those of `example` to calibrated probabilities."""
    inputs = {
        name: keras.Input((None,) * (array.ndim - 1), dtype=array.dtype.name, name=name)
        for name, array in sorted(example.items())
    }
    architecture = saved.architecture
    scores = resolve_name(families()[architecture["family"]].export or "")(saved, inputs)
    if "linear.keys" in saved.weights:
        linear = _summed(LinearPath(saved.weights), inputs) * architecture["linear_factor"]
        scores = linear + scores * architecture["network_factor"]
    last = layers.Activation(saved.task.activation, name="probabilities")
    return keras.Model(inputs, {"probabilities": last(scores * saved.confidence.factor)})


def ngram_scores(saved: SavedModel, inputs: Inputs) -> Tensor:
    return _summed(NgramSum(saved), inputs)


def compact_scores(saved: SavedModel, inputs: Inputs) -> Tensor:
    weights, (vectors, real, mirror) = saved.weights, _words(saved, inputs["tokens"])
    states = _recurrent(saved.architecture["encoder"], "encoder", weights, vectors)
    is_last = real * ops.cast(1 - ops.minimum(mirror, 1), "float32")
    last = ops.sum(states * is_last, axis=1)
    return _dense(last, weights["classes.kernel"], weights["classes.bias"])


def clue_scores(saved: SavedModel, inputs: Inputs) -> Tensor:
    weights, (vectors, real, mirror) = saved.weights, _words(saved, inputs["tokens"])

    def add_and_norm(layer: str, values: Tensor, residual: Tensor) -> Tensor:
        norm = layers.LayerNormalization(epsilon=saved.architecture["epsilon"])
        arrays = weights[f"{layer}.scale"], weights[f"{layer}.shift"]
        return _applied(norm, values + residual, *arrays)

    forward = _recurrent("lstm", "forward", weights, vectors)
    backward = _recurrent("lstm", "backward", weights, ops.take_along_axis(vectors, mirror, 1))
    states = context = ops.concatenate([forward, ops.take_along_axis(backward, mirror, 1)], axis=2)
    for layer in (f"layer{index}" for index in range(saved.architecture["num_layers"])):
        of_score = (weights[name] for name in sorted(weights) if name.startswith(f"{layer}.score"))
        scores = alignment_scores(states, weights["centroids"], *of_score, matmul=_matmul)
        shares = ops.exp(scores - ops.max(scores, axis=2, keepdims=True))
        shares = ops.split(shares / ops.sum(shares, axis=2, keepdims=True), scores.shape[2], 2)
        kronecker = ops.concatenate([states * share for share in shares], 2)
        states = add_and_norm(layer, _dense(kronecker, weights[f"{layer}.kernel"]), states)
    states = add_and_norm("output", states, context)
    output = ops.relu(_dense(states, weights["output.kernel"], weights["output.bias"]))
    return _dense(ops.max(output * real, 1), weights["classes.kernel"], weights["classes.bias"])


def _summed(ngrams: KeySum, inputs: Inputs) -> Tensor:
    terms = _table(ngrams.scores, inputs["ngram_ids"])
    summed = ops.sum(terms * ops.expand_dims(inputs["ngram_weights"], -1), axis=1)
    return _dense(summed, np.eye(len(ngrams.bias)), ngrams.bias)


def _words(saved: SavedModel, pieces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The tokens' vectors, 1 for each real token, and each text's places in reverse."""
    present = ops.cast(ops.minimum(pieces, 1), "float32")
    vectors = _table(Embeddings(saved.weights)(np.arange(len(saved.vocabulary))), pieces)
    counts = ops.sum(present, axis=2, keepdims=True)
    vectors = ops.sum(vectors * ops.expand_dims(present, -1), axis=2) / ops.maximum(counts, 1.0)
    real = ops.minimum(counts, 1.0)  # (B, T, 1)
    mirror = ops.cast(ops.sum(real, axis=1, keepdims=True) - ops.cumsum(real, axis=1), "int32")
    return vectors, real, mirror


def _recurrent(kind: str, name: str, weights: Weights, vectors: Tensor) -> Tensor:
    arrays = [weights[f"{name}.{part}"] for part in ("kernel", "recurrent_kernel", "bias")]
    # No other runtime has cuDNN's operation.
    layer = recurrent(kind, len(arrays[1]), use_cudnn=False, return_sequences=True)
    return _applied(layer, vectors, *arrays)


def _matmul(left: Tensor, right: Tensor) -> Tensor:
    """A large factor becomes a layer's weights, since Keras would store a constant as JSON."""
    is_symbolic = isinstance(left, keras.KerasTensor)
    return _dense(left, np.asarray(right)) if is_symbolic else left @ np.asarray(right)


def _table(table: np.ndarray, ids: Tensor) -> Tensor:
    return _applied(layers.Embedding(*table.shape, embeddings_initializer="zeros"), ids, table)


def _dense(values: Tensor, kernel: np.ndarray, *bias: np.ndarray) -> Tensor:
    return _applied(layers.Dense(kernel.shape[1], use_bias=bool(bias)), values, kernel, *bias)


def _applied(layer: keras.Layer, inputs: Tensor, *arrays: np.ndarray) -> Tensor:
    outputs = layer(inputs)
    layer.set_weights(arrays)
    return outputs
