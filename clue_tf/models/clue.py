"""CluE (Chai, Zhang and Jin), top to bottom. docs/model.md lists the equations."""

from dataclasses import asdict
from typing import Any, Self

import keras
from keras import ops
from keras.layers import LSTM, Bidirectional, Dense, Dropout

from clue_tf.layers import Centroids, ClusterAlign, KroneckerAggregate, kernels
from clue_tf.layers.residual_norm import EPSILON, ResidualNorm
from clue_tf.layers.tensors import Tensor
from clue_tf.layers.word_table import WordTable
from clue_tf.model_file.saved_model import Weights
from clue_tf.models.autoencoder import ClusteringAutoencoder
from clue_tf.models.clue_spec import ClueSpec
from clue_tf.text.sequences import PADDING, UNKNOWN


@keras.saving.register_keras_serializable("clue_tf")
class CluE(keras.Model):
    """Maps {"tokens": (B, T) word ids, padded with 0} to class probabilities (B, C).

    Given "tfidf_ids" and "tfidf_weights" too, its autoencoder adds its loss terms.
    """

    def __init__(self, spec: ClueSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec = spec
        width, dtype, layers = spec.width, spec.precision, range(spec.num_layers)
        self.seed_generator = keras.random.SeedGenerator()

        self.words = WordTable(spec.vocabulary_size, width, dtype=dtype, name="words")
        self.centroids = Centroids(spec.num_clusters, name="centroids")
        use_cudnn = "auto" if spec.use_cudnn else False
        lstm = LSTM(width // 2, return_sequences=True, use_cudnn=use_cudnn, dtype=dtype)
        self.lstm = Bidirectional(lstm, dtype=dtype, name="lstm")
        for layer in (self.lstm, self.lstm.forward_layer, self.lstm.backward_layer):
            layer.supports_masking = True  # they obey a mask anyway, but would warn that they don't
        self.aligns = [ClusterAlign(spec.score, dtype=dtype, name=f"align{n}") for n in layers]
        self.aggregates = [KroneckerAggregate(dtype=dtype, name=f"aggregate{n}") for n in layers]
        self.norm = ResidualNorm(dtype=dtype, name="norm")
        self.project = Dense(width, dtype=dtype, name="project")
        self.dropout = Dropout(spec.dropout, dtype=dtype, name="dropout")
        self.classify = Dense(spec.num_classes, activation="softmax", name="classify")
        self.autoencoder = (
            ClusteringAutoencoder(spec, name="autoencoder") if spec.autoencoder else None
        )
        self.build(None)

    def build(self, input_shape: Any) -> None:
        if self.built:
            return
        width, clusters = self.spec.width, self.spec.num_clusters
        tokens = (None, None, width)
        for layer in (self.centroids, self.lstm, self.norm, self.project):
            layer.build(tokens)
        self.classify.build((None, width))
        for align, aggregate in zip(self.aligns, self.aggregates, strict=True):
            align.build([tokens, (clusters, width)])
            aggregate.build([(None, None, clusters), tokens])

    def call(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        # Per-token tensors are (B, T, D) or, where padding can be left out, (N, D).
        texts = kernels.current().Texts(inputs["tokens"])
        ids = self._drop_words(texts.ids) if training else texts.ids
        vectors = self.dropout(self.words(ids), training=training)
        centroids = self.centroids(vectors)  # (K, D)

        states = context = texts.bidirectional(self.lstm, vectors)
        for align, aggregate in zip(self.aligns, self.aggregates, strict=True):
            alignment = align([states, centroids])  # equations 7 and 8
            states = aggregate([alignment, states])  # equations 9 and 10
        pooled = texts.relu_max_pool(self.project(self.norm(states, context)))  # equation 11

        if self.autoencoder is not None and "tfidf_ids" in inputs:
            self.autoencoder(
                inputs["tfidf_ids"], inputs["tfidf_weights"], centroids, training=training
            )
        return self.classify(self.dropout(pooled, training=training))  # equation 12

    def _drop_words(self, ids: Tensor) -> Tensor:
        """Hide some words, so that the network learns what to make of unknown ones."""
        if not self.spec.word_dropout:
            return ids
        draws = keras.random.uniform(ops.shape(ids), seed=self.seed_generator)
        dropped = ops.logical_and(draws < self.spec.word_dropout, ops.not_equal(ids, PADDING))
        return ops.where(dropped, UNKNOWN, ids)

    def for_runtime(self) -> tuple[dict[str, Any], Weights]:
        """The architecture and the arrays that `runtime.clue` predicts from."""
        variables = {"words": self.words.embeddings, "centroids": self.centroids.centroids}
        parts = {
            "forward": self.lstm.forward_layer.cell.weights,
            "backward": self.lstm.backward_layer.cell.weights,
            "output": self.norm.weights + self.project.weights,
            "classes": self.classify.weights,
        }
        for index, align in enumerate(self.aligns):
            variables |= {f"layer{index}.score_{weight.name}": weight for weight in align.weights}
            parts[f"layer{index}"] = self.aggregates[index].weights
        for part, weights in parts.items():
            variables |= {f"{part}.{weight.name}": weight for weight in weights}
        architecture = {
            "family": "clue",
            "width": self.spec.width,
            "num_clusters": self.spec.num_clusters,
            "num_layers": self.spec.num_layers,
            "score": self.spec.score,
            "epsilon": EPSILON,
        }
        return architecture, {name: variable.numpy() for name, variable in variables.items()}

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "spec": asdict(self.spec)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(ClueSpec(**config["spec"]), name=config["name"])
