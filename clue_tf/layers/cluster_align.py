"""Equations 7 and 8."""

from typing import Any

import keras
from keras import ops

from clue_tf.layers.tensors import Shape, Tensor, check_vectors_and_centroids, softmax, zero_masked

_SCORES = ("dot", "general", "concat")


@keras.saving.register_keras_serializable("clue_tf")
class ClusterAlign(keras.layers.Layer):
    """Aligns each token h to the centroids c: a softmax over the clusters of a score.

    [tokens (..., D), centroids (K, D)] -> alignment (..., K)

    `score` is "dot", c·h; "general", c W h; or "concat", v·tanh([c; h] W). `.kernel` is W and
    `.vector` is v. Masked tokens get zeros, and the tokens' mask is passed on.
    """

    def __init__(self, score: str = "dot", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if score not in _SCORES:
            raise ValueError(f"score must be one of {_SCORES}, not {score!r}.")
        self.score = score
        self.supports_masking = True

    def build(self, input_shape: list[Shape]) -> None:
        check_vectors_and_centroids("ClusterAlign", input_shape)
        width: Any = input_shape[0][-1]
        if self.score == "general":
            self.kernel = self.add_weight((width, width), "glorot_uniform", name="kernel")
        elif self.score == "concat":
            self.kernel = self.add_weight((2 * width, width), "glorot_uniform", name="kernel")
            self.vector = self.add_weight((width, 1), "glorot_uniform", name="vector")

    def call(self, inputs: list[Tensor], mask: list[Tensor] | None = None) -> Tensor:
        tokens, centroids = inputs
        if self.score == "concat":
            for_centroids, for_tokens = ops.split(self.kernel, 2)
            from_tokens = ops.expand_dims(ops.matmul(tokens, for_tokens), -2)  # (..., 1, D)
            hidden = ops.tanh(from_tokens + ops.matmul(centroids, for_centroids))  # (..., K, D)
            scores = ops.squeeze(ops.matmul(hidden, self.vector), -1)
        else:
            keys = centroids if self.score == "dot" else ops.matmul(centroids, self.kernel)
            scores = ops.matmul(tokens, ops.transpose(keys))
        return zero_masked(softmax(scores), self.compute_mask(inputs, mask))

    def compute_mask(self, inputs: list[Tensor], previous_mask: list[Tensor] | None) -> Tensor:
        return previous_mask[0] if previous_mask else None

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return (*input_shape[0][:-1], input_shape[1][0])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"score": self.score}
