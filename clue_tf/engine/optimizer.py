"""Adam for networks with word tables."""

from typing import Any

import keras
from keras import ops

from clue_tf.layers import kernels
from clue_tf.layers.tensors import ENCODER_SCOPE, Tensor


@keras.saving.register_keras_serializable("clue_tf")
class RowAdam(keras.optimizers.Adam):
    """Adam that sums the gradients of a word that a batch repeats.

    Keras squares each occurrence before summing, in Adam and in the global norm alike. If `lazy`,
    a table's rows and their moments change only in the steps that use them. The logits of a
    cluster embedding learn `pointer_rate_factor` times as fast as the rest, and a pretrained
    encoder `encoder_rate_factor` times.
    """

    def __init__(
        self,
        learning_rate: Any = 1e-3,
        lazy: bool = False,
        pointer_rate_factor: float = 1.0,
        encoder_rate_factor: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        if self.amsgrad:
            raise ValueError("RowAdam has no AMSGrad variant.")
        self.lazy, self.pointer_rate_factor = lazy, pointer_rate_factor
        self.encoder_rate_factor = encoder_rate_factor

    def apply(self, grads: list[Tensor], trainable_variables: Any = None) -> None:
        if keras.backend.backend() == "tensorflow":
            # Keras would sum over replicas last, after each had clipped its own share.
            pairs = super()._all_reduce_sum_gradients(
                zip(grads, trainable_variables or self._trainable_variables, strict=True)
            )
            grads = [grad for grad, _ in pairs]
        summed = kernels.current().sum_repeated_rows
        super().apply(
            [grad if grad is None else summed(grad) for grad in grads], trainable_variables
        )

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        return grads_and_vars  # `apply` has done it

    def _clip_gradients(self, grads: list[Tensor]) -> list[Tensor]:
        if self.global_clipnorm:
            return kernels.current().clip_by_global_norm(grads, self.global_clipnorm)
        return super()._clip_gradients(grads)

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        step = ops.cast(self.iterations + 1, "float32")
        rate = ops.cast(learning_rate, "float32") * ops.sqrt(1 - ops.power(self.beta_2, step))
        rate /= 1 - ops.power(self.beta_1, step)
        moments = [self._momentums[index], self._velocities[index]]
        path = self._trainable_variables[index].path
        if path.endswith("logits/embeddings"):
            rate *= self.pointer_rate_factor
        if ENCODER_SCOPE in path:
            rate *= self.encoder_rate_factor
        lazy = self.lazy and path.endswith("/embeddings")
        kernels.current().adam_step(self, variable, moments, gradient, rate, lazy)

    def get_config(self) -> dict[str, Any]:
        own = ("lazy", "pointer_rate_factor", "encoder_rate_factor")
        return super().get_config() | {name: getattr(self, name) for name in own}
