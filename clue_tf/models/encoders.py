"""Encoders, which give each token a state. `runtime.recurrent` has the same ones in NumPy.

An encoder holds Keras layers and is none itself, because stored networks and checkpoints know
those layers as attributes of the network.
"""

import inspect
from typing import Any

import keras
from keras import ops

from clue_tf.errors import ClueError, not_in_numpy
from clue_tf.layers import kernels
from clue_tf.layers.tensors import Tensor, zero_masked
from clue_tf.models.specs import Spec

_RECURRENT = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}


def recurrent(kind: str, units: int, *, use_cudnn: bool, **options: Any) -> keras.Layer:
    cudnn = {} if kind == "rnn" else {"use_cudnn": "auto" if use_cudnn else False}
    return _RECURRENT[kind](units, **cudnn, **options)


def both_ways(kind: str, units: int, spec: Spec, name: str) -> keras.layers.Bidirectional:
    dtype = spec.precision
    one_way = recurrent(kind, units, use_cudnn=spec.use_cudnn, return_sequences=True, dtype=dtype)
    both = keras.layers.Bidirectional(one_way, dtype=dtype, name=name)
    for layer in (both, both.forward_layer, both.backward_layer):
        layer.supports_masking = True  # they obey a mask anyway, but would warn that they don't
    both.build((None, None, spec.width))
    return both


def last_of(states: Tensor, mask: Tensor) -> Tensor:
    """The state of each text's last token: (B, T, D) -> (B, D)."""
    is_last = ops.logical_xor(mask, ops.pad(mask[:, 1:], ((0, 0), (0, 1))))
    return ops.sum(zero_masked(states, is_last), axis=1)


class Encoder:
    """A subclass gives `padded_states`, or a faster form of the method that its network calls."""

    layers: dict[str, keras.Layer]  # by the network's attribute that is to hold each

    def padded_states(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """(B, T, D) -> (B, T, H)"""
        raise NotImplementedError

    def states(self, texts: Any, vectors: Tensor) -> Tensor:
        """Both tensors are laid out as `texts.ids` is."""
        return texts.per_token(self.padded_states(texts.padded(vectors), texts.mask))

    def last_state(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return last_of(self.padded_states(zero_masked(vectors, mask), mask), mask)

    def parts(self) -> dict[str, list[Tensor]]:
        """The weights, under the names that a model file gives them."""
        raise not_in_numpy("it has an encoder of your own")


class BiLstmEncoder(Encoder):
    def __init__(self, spec: Spec) -> None:
        self._lstm = both_ways("lstm", spec.width // 2, spec, "lstm")
        self.layers = {"lstm": self._lstm}

    def states(self, texts: Any, vectors: Tensor) -> Tensor:
        return texts.bidirectional(self._lstm, vectors)

    def parts(self) -> dict[str, list[Tensor]]:
        forward, backward = self._lstm.forward_layer, self._lstm.backward_layer
        return {"forward": forward.cell.weights, "backward": backward.cell.weights}


class RecurrentEncoder(Encoder):
    def __init__(self, kind: str, units: int, spec: Spec) -> None:
        options = {"dtype": spec.precision, "name": "encoder"}
        self._layer = recurrent(kind, units, use_cudnn=spec.use_cudnn, **options)
        self._layer.supports_masking = True  # it obeys a mask anyway, but would warn otherwise
        self._layer.build((None, None, spec.width))
        self.layers = {"encoder": self._layer}

    def last_state(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return kernels.current().last_state(self._layer, vectors, mask)

    def parts(self) -> dict[str, list[Tensor]]:
        return {"encoder": self._layer.cell.weights}


class CustomEncoder(Encoder):
    """A user's layer over the word vectors, projected to `units` if it gives another width."""

    def __init__(self, layer: keras.Layer, units: int, spec: Spec) -> None:
        self.layers = {"encoder": layer}
        self._takes_mask = "mask" in inspect.signature(layer.call).parameters
        shape = self.padded_states(ops.ones((1, 9, spec.width)), ops.ones((1, 9), "bool")).shape
        if len(shape) != 3 or shape[1] != 9:
            raise ClueError(
                f"An encoder gives a state for each token, but it turned (1, 9, {spec.width}) "
                f"into {tuple(shape)}. Try return_sequences=True, or padding='same'."
            )
        if shape[2] != units:
            self.layers["resize"] = keras.layers.Dense(units, dtype=spec.precision, name="resize")
            self.layers["resize"].build(shape)

    def padded_states(self, vectors: Tensor, mask: Tensor) -> Tensor:
        states = self.layers["encoder"](vectors, **{"mask": mask} if self._takes_mask else {})
        return self.layers["resize"](states) if "resize" in self.layers else states
