"""Refining tokens by their alignments, as in equations 9 and 10."""

from typing import Any

import keras
from keras import ops

from clue_tf.layers.basic import ResidualNorm
from clue_tf.layers.tensors import Shape, Tensor, zero_masked


@keras.saving.register_keras_serializable("clue_tf")
class KroneckerAggregate(keras.layers.Layer):
    """Refines each token h by its alignment a: layer_norm((a ⊗ h) W + h).

    The layer's `.kernel` is W, (K·D, D), whose rows k·D to (k + 1)·D belong to cluster k.

    Args:
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm = ResidualNorm(dtype=self.dtype_policy, name="norm")
        self.supports_masking = True

    def build(self, input_shape: list[Any]) -> None:
        if len(input_shape) != 2 or not all(isinstance(s, tuple | list) for s in input_shape):
            raise ValueError(
                "KroneckerAggregate takes [alignment (..., K), tokens (..., D)], "
                f"but got {input_shape}."
            )
        clusters, width = input_shape[0][-1], input_shape[1][-1]
        self.kernel = self.add_weight((clusters * width, width), "glorot_uniform", name="kernel")
        self.norm.build(input_shape[1])

    def call(self, inputs: list[Tensor], mask: list[Tensor] | None = None) -> Tensor:
        """Refine the tokens.

        Args:
            inputs: The alignment, (..., K), and the tokens' vectors, (..., D).
            mask: The inputs' masks, which Keras supplies. The first of them is passed on.

        Returns:
            The tokens' new vectors, (..., D). A masked token gets zeros.
        """
        alignment, tokens = inputs
        clusters, width = alignment.shape[-1], tokens.shape[-1]
        # The outer product is a matrix product here, since a broadcast's gradient is slow on a CPU.
        outer = ops.matmul(
            ops.reshape(alignment, (-1, clusters, 1)), ops.reshape(tokens, (-1, 1, width))
        )
        update = ops.matmul(ops.reshape(outer, (-1, clusters * width)), self.kernel)
        refined = self.norm(ops.reshape(update, ops.shape(tokens)), tokens)
        return zero_masked(refined, self.compute_mask(inputs, mask))

    def compute_mask(self, inputs: list[Tensor], previous_mask: list[Tensor] | None) -> Tensor:
        return next((mask for mask in previous_mask or () if mask is not None), None)

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return input_shape[1]
