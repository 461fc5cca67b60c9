"""What the baselines share."""

from dataclasses import asdict
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Weights
from clue_tf.models.network import Network
from clue_tf.models.specs import BaselineSpec
from clue_tf.text.sequences import PADDING


class Baseline(Network):
    """A subclass makes its layers and turns texts into vectors, which a softmax classifies."""

    spec_type = BaselineSpec

    def __init__(self, spec: BaselineSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.add_layers()
        self.add_classifier()
        example = ops.ones((1, 2), "int32")
        self.classify.build((None, self.encode({"tokens": example, "heads": example}).shape[-1]))
        self.built = True

    def add_layers(self) -> None:
        raise NotImplementedError

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        return self.classify(self.dropout(self.encode(inputs, training), training=training))

    def named(self, name: str) -> dict[str, Any]:
        """A layer's options. Model files know its weights by this name."""
        return {"name": name, "dtype": self.spec.precision}

    def vectors_and_mask(self, tokens: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        return self.embed(tokens, training), ops.not_equal(tokens, PADDING)

    def for_runtime(self) -> tuple[dict[str, Any], Weights]:
        spec = asdict(self.spec) | {"precision": "float32", "use_cudnn": True}
        architecture = {"family": "keras", "network": self.name, "spec": spec}
        arrays = {name: weight.numpy() for name, weight in self._own_weights().items()}
        return architecture, self.runtime_arrays({}) | arrays

    @classmethod
    def from_file(cls, architecture: dict[str, Any], weights: Weights) -> Self:
        """Without the last layer's weights, which `runtime` applies itself."""
        network = cls(BaselineSpec(**architecture["spec"]))
        network.words.start_from(weights["words"], seed=0)
        for name, weight in network._own_weights().items():
            weight.assign(weights[name])
        return network

    def _own_weights(self) -> dict[str, Tensor]:
        own = (layer for layer in self.layers if layer.name not in ("words", "classify"))
        return {
            f"{layer.name}.{number}": weight
            for layer in own
            for number, weight in enumerate(layer.trainable_weights)
        }


class TextVectors(keras.Model):
    """A baseline up to its last layer."""

    def __init__(self, network: Baseline) -> None:
        super().__init__()
        self.network = network
        self.built = True
        self.jit_compile = False  # every batch has another length

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        return self.network.encode(inputs)


def max_pool(values: Tensor, mask: Tensor) -> Tensor:
    """The maximum over each text's real tokens: (B, T, D) -> (B, D)."""
    return ops.max(ops.where(ops.expand_dims(mask, -1), values, -np.inf), axis=1)
