"""A graph network over each text's own graph, after Zhang, Li and Song."""

import logging
from typing import Any

import keras
from keras import ops
from keras.layers import Dense

from clue_tf.layers.tensors import Tensor
from clue_tf.models.reference.base import max_pool
from clue_tf.models.reference.recurrent import BiLstm
from clue_tf.text.sequences import PADDING

log = logging.getLogger(__name__)

_WINDOW = 2  # words to each side, where there is no parse


@keras.saving.register_keras_serializable("clue_tf")
class TextLevelGcn(BiLstm):
    """With a parser it also takes "heads": each token's head, counted from 1."""

    def start_from(self, *arguments: Any) -> None:
        if not self.spec.parser:
            log.warning("With no parser, the graph joins nearby words: a departure from the paper.")
        super().start_from(*arguments)

    def add_layers(self) -> None:
        super().add_layers()
        width = self.spec.width
        self.convolutions = [Dense(width, "relu", **self.named(f"graph{n}")) for n in range(2)]

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        states = self.states(inputs["tokens"], training)
        mask = ops.not_equal(inputs["tokens"], PADDING)
        edges = ops.cast(self.edges(inputs, mask), states.dtype)
        averaging = edges / (ops.sum(edges, axis=2, keepdims=True) + 1)
        for convolution in self.convolutions:
            states = convolution(ops.matmul(averaging, states))
        return max_pool(states, mask)

    def edges(self, inputs: dict[str, Tensor], mask: Tensor) -> Tensor:
        """(B, T, T). They go both ways, and each token has one to itself."""
        places = ops.cumsum(ops.ones_like(mask[0], "int32"))
        gaps = ops.abs(ops.expand_dims(places, 1) - places)
        if not self.spec.parser:
            return ops.logical_and(gaps <= _WINDOW, ops.expand_dims(mask, 1))
        up = ops.equal(ops.expand_dims(inputs["heads"], 2), places)
        return ops.logical_or(ops.logical_or(up, ops.swapaxes(up, 1, 2)), ops.equal(gaps, 0))
