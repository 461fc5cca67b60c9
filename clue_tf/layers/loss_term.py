"""One term of CluE's loss, which is equation 14."""

from typing import Any

import keras

from clue_tf.layers.tensors import Tensor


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
