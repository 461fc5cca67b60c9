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
from clue_tf.model_file.saved_model import Part, SavedModel, Weights
from clue_tf.models.encoders import recurrent
from clue_tf.runtime.embeddings import Embeddings
from clue_tf.runtime.ngrams import KeySum
from clue_tf.runtime.parts import PART_KINDS, scorer_of

Inputs = dict[str, Tensor]


def portable_model(saved: SavedModel, example: dict[str, np.ndarray]) -> keras.Model:
    """Maps arrays like those of `example` to calibrated probabilities."""
    inputs = {
        name: keras.Input((None,) * (array.ndim - 1), dtype=array.dtype.name, name=name)
        for name, array in sorted(example.items())
    }
    terms = [
        resolve_name(PART_KINDS[part.kind].export or "")(part, saved, inputs) * part.factor
        for part in saved.parts
    ]
    scores = sum(terms[1:], terms[0])
    last = layers.Activation(saved.task.activation, name="probabilities")
    return keras.Model(
        inputs, {"probabilities": last(saved.confidence.scaled(scores, ops.arcsinh))}
    )


def ngram_scores(part: Part, saved: SavedModel, inputs: Inputs) -> Tensor:
    ngrams = scorer_of(part, saved)
    assert isinstance(ngrams, KeySum)
    terms = looked_up(ngrams.kernel.dense(), inputs["ngram_ids"])
    summed = ops.sum(terms * ops.expand_dims(inputs["ngram_weights"], -1), axis=1)
    return dense(summed, np.eye(len(ngrams.bias)), ngrams.bias)


def compact_scores(part: Part, saved: SavedModel, inputs: Inputs) -> Tensor:
    weights, (vectors, real, mirror) = part.weights, _words(part, inputs["tokens"])
    states = _recurrent(part.architecture["encoder"], "encoder", weights, vectors)
    is_last = real * ops.cast(1 - ops.minimum(mirror, 1), "float32")
    last = ops.sum(states * is_last, axis=1)
    return class_scores(part, last)


def clue_scores(part: Part, saved: SavedModel, inputs: Inputs) -> Tensor:
    weights, (vectors, real, mirror) = part.weights, _words(part, inputs["tokens"])
    forward = _recurrent("lstm", "forward", weights, vectors)
    backward = _recurrent("lstm", "backward", weights, ops.take_along_axis(vectors, mirror, 1))
    states = ops.concatenate([forward, ops.take_along_axis(backward, mirror, 1)], axis=2)
    return class_scores(part, aligned(part, states, real))


def class_scores(part: Part, vectors: Tensor) -> Tensor:
    return dense(vectors, part.weights["classes.kernel"], part.weights["classes.bias"])


def aligned(part: Part, context: Tensor, real: Tensor) -> Tensor:
    """CluE's equations 7 to 11."""
    states, weights, epsilon = context, part.weights, part.architecture["epsilon"]
    for layer in (f"layer{index}" for index in range(part.architecture["num_layers"])):
        of_score = (weights[name] for name in sorted(weights) if name.startswith(f"{layer}.score"))
        scores = alignment_scores(states, weights["centroids"], *of_score, matmul=_matmul)
        shares = ops.split(softmax(scores), scores.shape[2], 2)
        kronecker = ops.concatenate([states * share for share in shares], 2)
        update = dense(kronecker, weights[f"{layer}.kernel"])
        states = layer_norm(weights, layer, update + states, epsilon)
    states = layer_norm(weights, "output", states + context, epsilon)
    output = ops.relu(dense(states, weights["output.kernel"], weights["output.bias"]))
    return ops.max(output * real, 1)


def softmax(scores: Tensor) -> Tensor:
    """Keras's own warns about an axis of one."""
    shares = ops.exp(scores - ops.max(scores, axis=-1, keepdims=True))
    return shares / ops.sum(shares, axis=-1, keepdims=True)


def layer_norm(weights: Weights, name: str, values: Tensor, epsilon: float) -> Tensor:
    norm = layers.LayerNormalization(epsilon=epsilon)
    return _applied(norm, values, weights[f"{name}.scale"], weights[f"{name}.shift"])


def _words(part: Part, pieces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The tokens' vectors, 1 for each real token, and each text's places in reverse."""
    present = ops.cast(ops.minimum(pieces, 1), "float32")
    vectors = looked_up(Embeddings(part.weights)(np.arange(len(part.vocabulary))), pieces)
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
    return dense(left, np.asarray(right)) if is_symbolic else left @ np.asarray(right)


def looked_up(table: np.ndarray, ids: Tensor) -> Tensor:
    return _applied(layers.Embedding(*table.shape, embeddings_initializer="zeros"), ids, table)


def dense(values: Tensor, kernel: np.ndarray, *bias: np.ndarray) -> Tensor:
    return _applied(layers.Dense(kernel.shape[1], use_bias=bool(bias)), values, kernel, *bias)


def _applied(layer: keras.Layer, inputs: Tensor, *arrays: np.ndarray) -> Tensor:
    outputs = layer(inputs)
    layer.set_weights(arrays)
    return outputs
