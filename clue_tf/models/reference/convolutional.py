"""Kim, Convolutional Neural Networks for Sentence Classification."""

from collections.abc import Iterable

import keras
from keras import ops
from keras.layers import Conv1D

from clue_tf.layers.tensors import Tensor, zero_masked
from clue_tf.models.reference.base import ReferenceNetwork, max_pool


@keras.saving.register_keras_serializable("clue_tf")
class TextCnn(ReferenceNetwork):
    fewest_weights = (0, 1200, 0)

    def add_layers(self) -> None:
        self.convolutions = convolutions(self, windows=(3, 4, 5), maps=100)

    def add_classifier(self) -> None:
        super().add_classifier()
        self.classify.kernel_constraint = keras.constraints.MaxNorm(3)

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        return pooled_maps(self.convolutions, *self.vectors_and_mask(inputs["tokens"], training))


def convolutions(network: ReferenceNetwork, windows: Iterable[int], maps: int) -> list[Conv1D]:
    options = {"padding": "same", "activation": "relu"}
    return [Conv1D(maps, size, **options, **network.named(f"window{size}")) for size in windows]


def pooled_maps(layers: list[Conv1D], vectors: Tensor, mask: Tensor) -> Tensor:
    vectors = zero_masked(vectors, mask)  # so that a window sees padding as it sees the text's end
    return ops.concatenate([max_pool(layer(vectors), mask) for layer in layers], axis=1)
