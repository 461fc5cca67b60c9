"""What the networks share."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

import keras
from keras import ops
from keras.layers import Dense, Dropout

from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Weights
from clue_tf.models.embeddings import EMBEDDINGS
from clue_tf.models.specs import Spec
from clue_tf.text.sequences import PADDING, UNKNOWN


class Network(keras.Model):
    """Maps {"tokens": (B, T) word ids, padded with 0} to class probabilities (B, C)."""

    spec_type: ClassVar[type[Spec]]
    reads_tfidf = False

    def __init__(self, spec: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = spec
        self.seed_generator = keras.random.SeedGenerator()
        self.words = EMBEDDINGS[spec.embedding](spec, dtype=spec.precision, name="words")

    def add_classifier(self) -> None:
        """Call this after making the encoder, so that `summary` lists the layers in order."""
        self.dropout = Dropout(self.spec.dropout, dtype=self.spec.precision, name="dropout")
        self.classify = Dense(self.spec.num_classes, activation="softmax", name="classify")

    def embed(self, ids: Tensor, training: bool) -> Tensor:
        if training and self.spec.word_dropout:
            # Hide some words, so that the network learns what to make of unknown ones.
            draws = keras.random.uniform(ops.shape(ids), seed=self.seed_generator)
            dropped = ops.logical_and(draws < self.spec.word_dropout, ops.not_equal(ids, PADDING))
            ids = ops.where(dropped, UNKNOWN, ids)
        return self.dropout(self.words(ids, training=training), training=training)

    def for_runtime(self) -> tuple[dict[str, Any], Weights]:
        """The architecture and the arrays that `runtime` predicts from."""
        raise NotImplementedError

    def runtime_arrays(self, parts: dict[str, list[Tensor]]) -> Weights:
        """The word vectors, the weights of `parts`, and the last layer, named as in the file."""
        return self.words.arrays() | {
            f"{part}.{weight.name}": weight.numpy()
            for part, weights in (parts | {"classes": self.classify.weights}).items()
            for weight in weights
        }

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "spec": asdict(self.spec)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(cls.spec_type(**config["spec"]), name=config["name"])
