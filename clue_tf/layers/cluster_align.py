"""Aligning tokens to clusters, as in equations 7 and 8."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from clue_tf.layers.tensors import Shape, Tensor, check_vectors_and_centroids, softmax, zero_masked

_SCORES = ("dot", "general", "concat")


@keras.saving.register_keras_serializable("clue_tf")
class ClusterAlign(keras.layers.Layer):
    """Aligns each token h to the centroids c: a softmax over the clusters of a score.

    Args:
        score: "dot" for c·h, "general" for c W h, or "concat" for v·tanh([c; h] W). The layer's
            `.kernel` is W and its `.vector` is v. It may also be your own function or layer, which
            takes the tokens and the centroids and returns scores of the shape (..., K).
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(
        self, score: str | Callable[[Tensor, Tensor], Tensor] = "dot", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if not callable(score) and score not in _SCORES:
            raise ValueError(f"score must be one of {_SCORES} or a function, not {score!r}.")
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
        elif isinstance(self.score, keras.Layer):  # so that its weights exist before training
            self.score(ops.ones((1, width)), ops.ones(input_shape[1]))

    def call(self, inputs: list[Tensor], mask: list[Tensor] | None = None) -> Tensor:
        """Align the tokens.

        Args:
            inputs: The tokens' vectors, (..., D), and the centroids, (K, D).
            mask: The inputs' masks, which Keras supplies. The tokens' mask is passed on.

        Returns:
            Each token's share in each cluster, (..., K). A masked token gets zeros.
        """
        tokens, centroids = inputs
        if callable(self.score):
            scores = self.score(tokens, centroids)
        else:
            scores = alignment_scores(tokens, centroids, *self.weights)
        return zero_masked(softmax(scores), self.compute_mask(inputs, mask))

    def compute_mask(self, inputs: list[Tensor], previous_mask: list[Tensor] | None) -> Tensor:
        return previous_mask[0] if previous_mask else None

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return (*input_shape[0][:-1], input_shape[1][0])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"score": keras.saving.serialize_keras_object(self.score)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ClusterAlign":
        return cls(**config | {"score": keras.saving.deserialize_keras_object(config["score"])})


def alignment_scores(
    tokens: Tensor, centroids: Tensor, *weights: Tensor, matmul: Any = ops.matmul
) -> Tensor:
    """The scores of equation 8. "dot" has no `weights`, "general" has W, and "concat" W and v."""
    if len(weights) < 2:
        keys = matmul(centroids, weights[0]) if weights else centroids
        return matmul(tokens, ops.transpose(keys))
    for_centroids, for_tokens = ops.split(weights[0], 2)
    from_tokens = ops.expand_dims(matmul(tokens, for_tokens), -2)  # (..., 1, D)
    hidden = ops.tanh(from_tokens + matmul(centroids, for_centroids))  # (..., K, D)
    return ops.squeeze(matmul(hidden, weights[1]), -1)
