"""Small layers that several networks share."""

from typing import Any

import keras

from clue_tf.layers import kernels
from clue_tf.layers.tensors import Shape, Tensor


class WordTable(keras.layers.Layer):
    """Like `Embedding`, but a lookup never reads or casts the rows that it does not need.

    Args:
        words: The number of rows.
        width: The size of a row.
        initializer: The Keras initializer of the matrix, or its name.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(self, words: int, width: int, initializer: Any = "zeros", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # The optimizer knows a table by this name, which `Embedding` also gives its matrix.
        self.embeddings = self.add_weight(
            (words, width), initializer, name="embeddings", autocast=False
        )
        self.built = True

    def call(self, ids: Tensor) -> Tensor:
        return keras.ops.cast(kernels.current().take_rows(self.embeddings, ids), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.embeddings.shape[1])


EPSILON = 1e-5


class ResidualNorm(keras.layers.Layer):
    """layer_norm(values + residual) over the last axis, computed in float32.

    Args:
        epsilon: What is added to the variance, so that it is never zero.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(self, epsilon: float = EPSILON, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon
        self.supports_masking = True

    def build(self, values_shape: Shape) -> None:
        self.scale = self.add_weight(values_shape[-1:], "ones", name="scale", autocast=False)
        self.shift = self.add_weight(values_shape[-1:], "zeros", name="shift", autocast=False)

    def call(self, values: Tensor, residual: Tensor | None = None) -> Tensor:
        total = values if residual is None else values + residual
        total = keras.ops.cast(total, self.variable_dtype)
        normalised = kernels.current().layer_norm(total, self.scale, self.shift, self.epsilon)
        return keras.ops.cast(normalised, self.compute_dtype)


class LossTerm(keras.layers.Layer):
    """Adds `weight` × the batch mean of a loss to the model's, and logs that mean unweighted.

    Args:
        name: The name of the layer, and of the mean in the logs.
        weight: The factor on this term in the model's loss.
        **kwargs: The other arguments of every Keras layer.
    """

    def __init__(self, name: str, weight: float, **kwargs: Any) -> None:
        super().__init__(name=name, dtype="float32", **kwargs)
        self.weight = weight
        self.mean = keras.metrics.Mean(name=name)
        self.built = True

    def call(self, loss_of_each_text: Tensor) -> Tensor:
        self.add_loss(self.weight * keras.ops.mean(loss_of_each_text))
        self.mean.update_state(loss_of_each_text)
        return loss_of_each_text
