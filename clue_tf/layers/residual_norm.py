"""The residual connection and layer normalisation of equations 10 and 11."""

from typing import Any

import keras

from clue_tf.layers import kernels
from clue_tf.layers.tensors import Shape, Tensor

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
