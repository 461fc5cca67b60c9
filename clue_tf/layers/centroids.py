"""The cluster centres."""

from typing import Any

import keras
from keras import ops

from clue_tf.layers.tensors import Shape, Tensor


@keras.saving.register_keras_serializable("clue_tf")
class Centroids(keras.layers.Layer):
    """Owns the trainable K × D matrix that several layers can share.

    Call it on the vectors to be clustered, (..., D), and it returns the matrix, (K, D). The input
    only sets D and ties the layer into a functional model. To start from k-means, assign to
    `.centroids` once the layer is built.

    Args:
        num_clusters: K, the number of centroids.
        initializer: The Keras initializer of the matrix, or its name.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(
        self, num_clusters: int, initializer: Any = "glorot_uniform", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if num_clusters < 1:
            raise ValueError(f"num_clusters must be at least 1, not {num_clusters}.")
        self.num_clusters = num_clusters
        self.initializer = keras.initializers.get(initializer)
        self.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        self.centroids = self.add_weight(
            self.compute_output_shape(input_shape), self.initializer, name="centroids"
        )

    def call(self, inputs: Tensor) -> Tensor:
        """Give the centroids.

        Args:
            inputs: The vectors to be clustered, (..., D). Only their size is used.

        Returns:
            The centroids, (K, D).
        """
        # Keras attaches a mask to whatever a layer returns, so the variable itself will not do.
        return ops.copy(ops.cast(self.centroids, self.compute_dtype))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (self.num_clusters, input_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "num_clusters": self.num_clusters,
            "initializer": keras.initializers.serialize(self.initializer),
        }
