"""What the reference networks share."""

from typing import Any, Self

import numpy as np
from keras import ops
from pydantic import TypeAdapter

from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Part, SavedModel
from clue_tf.models.network import Network
from clue_tf.models.specs import ReferenceSpec
from clue_tf.text.sequences import PADDING


class ReferenceNetwork(Network):
    """A subclass makes its layers and turns texts into vectors, which a softmax classifies."""

    spec_type = ReferenceSpec
    # A lower bound, as multiples of the vocabulary's size, the width, and the width squared.
    fewest_weights = (0, 0, 0)

    def __init__(self, spec: ReferenceSpec, *custom: Any, **kwargs: Any) -> None:
        super().__init__(spec, *custom, **kwargs)
        self.add_layers()
        self.add_classifier()
        example = ops.ones((1, 2), "int32")
        self.classify.build((None, self.encode({"tokens": example, "heads": example}).shape[-1]))
        self.built = True

    def add_layers(self) -> None:
        raise NotImplementedError

    def named(self, name: str) -> dict[str, Any]:
        """A layer's options. Model files know its weights by this name."""
        return {"name": name, "dtype": self.spec.precision}

    def vectors_and_mask(self, tokens: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        return self.embed(tokens, training), ops.not_equal(tokens, PADDING)

    def as_part(self, max_length: int) -> Part:
        spec = self.spec.stored() | {"precision": "float32", "use_cudnn": True}
        arrays = {name: weight.numpy() for name, weight in self._own_weights().items()}
        weights = self.runtime_arrays({}) | arrays
        return Part("keras", {"network": self.name, "spec": spec}, weights, max_length)

    def file_axes(self) -> dict[str, int]:
        axes = self.word_axes()
        return super().file_axes() | {
            name: axes[id(weight)]
            for name, weight in self._own_weights().items()
            if id(weight) in axes and weight.shape[axes[id(weight)]] == self.spec.vocabulary_size
        }

    @classmethod
    def from_file(cls, part: Part, saved: SavedModel) -> Self:
        """The sizes are checked against the arrays first, since building allocates by them."""
        weights, stored = part.weights, part.architecture["spec"]
        spec = TypeAdapter(ReferenceSpec).validate_python(stored | {"precision": "float32"})
        (words, width), numbers = weights["words"].shape, sum(a.size for a in weights.values())
        sizes = (spec.vocabulary_size, spec.width, spec.num_classes, spec.embedding)
        needed = np.dot(cls.fewest_weights, [float(words), width, width**2])
        if sizes != (words, width, len(saved.labels), "se") or needed > numbers:
            raise ValueError("its sizes and its arrays do not match")
        network = cls(spec)
        network.jit_compile = False  # every batch has another length
        network.words.start_from(weights["words"], seed=0)
        network.classify.set_weights([weights["classes.kernel"], weights["classes.bias"]])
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


def max_pool(values: Tensor, mask: Tensor) -> Tensor:
    """The maximum over each text's real tokens: (B, T, D) -> (B, D)."""
    return ops.max(ops.where(ops.expand_dims(mask, -1), values, -np.inf), axis=1)
