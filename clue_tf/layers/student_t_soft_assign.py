"""Assigning vectors to clusters by Student's t distribution, as in equation 2."""

from typing import Any

import keras
from keras import ops

from clue_tf.layers.tensors import Shape, Tensor, check_vectors_and_centroids, softmax, zero_masked


@keras.saving.register_keras_serializable("clue_tf")
class StudentTSoftAssign(keras.layers.Layer):
    """Assigns each vector z to the centroids c: q ∝ (1 + ‖z − c‖² / α) ^ −(α + 1) / 2.

    Args:
        alpha: α, the distribution's degrees of freedom. With more, the assignment falls off
            faster with the distance.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not alpha > 0:
            raise ValueError(f"alpha must be above 0, not {alpha}.")
        self.alpha = alpha
        self.supports_masking = True

    def build(self, input_shape: list[Shape]) -> None:
        check_vectors_and_centroids("StudentTSoftAssign", input_shape)

    def call(self, inputs: list[Tensor], mask: list[Tensor] | None = None) -> Tensor:
        """Assign the vectors.

        Args:
            inputs: The vectors, (..., D), and the centroids, (K, D).
            mask: The inputs' masks, which Keras supplies. The vectors' mask is passed on.

        Returns:
            Each vector's share in each cluster, (..., K), which sum to 1. A masked one gets zeros.
        """
        # Squared distances would overflow float16, so they are computed in float32.
        latent, centroids = (ops.cast(tensor, self.variable_dtype) for tensor in inputs)
        distances = ops.sum(ops.square(ops.expand_dims(latent, -2) - centroids), axis=-1)
        assignment = softmax(-(self.alpha + 1) / 2 * ops.log1p(distances / self.alpha))
        return zero_masked(
            ops.cast(assignment, self.compute_dtype), self.compute_mask(inputs, mask)
        )

    def compute_mask(self, inputs: list[Tensor], previous_mask: list[Tensor] | None) -> Tensor:
        return previous_mask[0] if previous_mask else None

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return (*input_shape[0][:-1], input_shape[1][0])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"alpha": self.alpha}
