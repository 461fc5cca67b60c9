"""A supervised contrastive loss (Khosla et al., 2020) against a memory of the training texts.

With many classes, a batch seldom has two texts of one class. So each text is compared with the
latest vectors of the others, which cost nothing to keep.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from clue_tf.layers.basic import LossTerm
from clue_tf.layers.tensors import Tensor
from clue_tf.text.sequences import Floats, Integers

_SLOTS_A_CLASS = 12
_TEMPERATURE = 0.1
_NEVER = -1e4  # a score that the softmax turns into 0


def slots_of(classes: Integers) -> Integers:
    """Each row's place in the memory. The rows of a large class take turns in its slots."""
    order = np.argsort(classes, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return classes * _SLOTS_A_CLASS + ranks % _SLOTS_A_CLASS


class Contrast(keras.layers.Layer):
    """Draws each text's unit vector towards those of its class, and away from the others."""

    def __init__(self, classes: int, width: int, weight: float, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.memory = self.add_weight(
            (classes * _SLOTS_A_CLASS, width),
            "zeros",
            trainable=False,
            aggregation="only_first_replica",
            name="memory",
        )
        self.contrastive_loss = LossTerm("contrastive_loss", weight)
        self.built = True

    def remember(self, vectors: Floats, slots: Integers) -> None:
        memory = np.zeros(self.memory.shape, np.float32)
        memory[slots] = vectors
        self.memory.assign(memory)

    def forget(self) -> None:
        """A saved network must not hold the vectors of single texts."""
        self.memory.assign(ops.zeros_like(self.memory))

    def call(self, vectors: Tensor, slots: Tensor) -> Tensor:
        memory = ops.convert_to_tensor(self.memory)
        every, own = ops.arange(memory.shape[0], dtype=slots.dtype), slots[:, None]
        is_other = ops.logical_and(ops.any(ops.not_equal(memory, 0), axis=1), every != own)
        is_alike = ops.equal(every // _SLOTS_A_CLASS, own // _SLOTS_A_CLASS)
        positives = ops.cast(ops.logical_and(is_other, is_alike), "float32")

        scores = ops.matmul(vectors, ops.transpose(memory)) / _TEMPERATURE
        logs = ops.log_softmax(ops.where(is_other, scores, _NEVER))
        self.memory.assign(ops.scatter_update(memory, own, ops.stop_gradient(vectors)))
        losses = -ops.sum(positives * logs, axis=1) / ops.maximum(ops.sum(positives, axis=1), 1)
        return self.contrastive_loss(losses)
