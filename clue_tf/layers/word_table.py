"""A matrix with a row for each word."""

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
