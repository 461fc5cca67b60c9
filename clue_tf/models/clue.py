"""CluE (Chai, Zhang and Jin), top to bottom. docs/papers/clue.md lists the equations."""

from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops
from keras.layers import Dense

from clue_tf.errors import not_in_numpy
from clue_tf.layers import Centroids, ClusterAlign, KroneckerAggregate, kernels
from clue_tf.layers.basic import EPSILON, LossTerm, ResidualNorm
from clue_tf.layers.tensors import Tensor
from clue_tf.model_file.saved_model import Part
from clue_tf.models.autoencoder import PaperAutoencoder, TopicAutoencoder
from clue_tf.models.encoders import BiLstmEncoder, Encoder
from clue_tf.models.initial_weights import centres_of_codes, initial_centroids, starting_words
from clue_tf.models.network import Network
from clue_tf.models.specs import ClueSpec
from clue_tf.preparation.corpus import Corpus
from clue_tf.settings import PlannedNetwork
from clue_tf.text.sequences import Floats

_TEXTS_CLUSTERED = 10_000


@keras.saving.register_keras_serializable("clue_tf")
class CluE(Network):
    """Given "tfidf_ids" and "tfidf_weights" beside the tokens, it adds its autoencoder's losses.

    Given each token's "typical_clusters", (B, T, K), it learns to align the token to those.
    """

    spec_type: ClassVar[type[ClueSpec]] = ClueSpec
    width_multiple = 2  # half for each direction of the LSTM
    customisable: tuple[str, ...] = ("encoder", "score")

    def __init__(self, spec: ClueSpec, *custom: Any, **kwargs: Any) -> None:
        super().__init__(spec, *custom, **kwargs)
        width, dtype, layers = spec.width, spec.precision, range(spec.num_layers)
        # With no alignment and no autoencoder, no gradient would reach the centroids.
        is_used = bool(spec.num_layers or spec.autoencoder)
        self.centroids = Centroids(spec.num_clusters, trainable=is_used, name="centroids")
        self.add_encoder(self.usual_encoder, width)
        if spec.refines:
            score = self.custom.get("score", spec.score)
            self.aligns = [ClusterAlign(score, dtype=dtype, name=f"align{n}") for n in layers]
            self.aggregates = [
                KroneckerAggregate(dtype=dtype, name=f"aggregate{n}") for n in layers
            ]
            self.norm = ResidualNorm(dtype=dtype, name="norm")
            self.project = Dense(width, dtype=dtype, name="project")
        self.add_classifier()
        self.reads_tfidf = spec.autoencoder is not None
        kind = TopicAutoencoder if spec.reconstruction == "multinomial" else PaperAutoencoder
        self.autoencoder = kind(spec, name="autoencoder") if spec.autoencoder else None
        self.learns_alignment = bool(spec.autoencoder and spec.num_layers and spec.lambda_alignment)
        if self.learns_alignment:
            self.alignment_loss = LossTerm("alignment_loss", spec.lambda_alignment)
        self.build_layers()
        self.built = True

    def build_layers(self) -> None:
        width, clusters = self.spec.width, self.spec.num_clusters
        tokens = (None, None, width)
        for layer in (self.centroids, self.norm, self.project):
            layer.build(tokens)
        self.classify.build((None, self.vector_width()))
        for align, aggregate in zip(self.aligns, self.aggregates, strict=True):
            align.build([tokens, (clusters, width)])
            aggregate.build([(None, None, clusters), tokens])

    def vector_width(self) -> int:
        """The size of the vector that a text has before the last layer."""
        return self.spec.width

    def usual_encoder(self) -> Encoder:
        return BiLstmEncoder(self.spec)

    def read(self, inputs: dict[str, Tensor], training: bool = False) -> tuple[Any, Tensor]:
        """The texts, and their tokens' states: (B, T, D) or, where padding is left out, (N, D)."""
        texts = kernels.current().Texts(inputs["tokens"])
        return texts, self._encoder.states(texts, self.embed(texts.ids, training))

    def align(self, texts: Any, context: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The texts' vectors (B, D), the centroids (K, D), and each layer's alignment."""
        states, centroids, alignments = context, self.centroids(context), []
        for align, aggregate in zip(self.aligns, self.aggregates, strict=True):
            alignments.append(align([states, centroids]))  # equations 7 and 8
            states = aggregate([alignments[-1], states])  # equations 9 and 10
        pooled = texts.relu_max_pool(self.project(self.norm(states, context)))  # equation 11
        return pooled, centroids, alignments

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        texts, context = self.read(inputs, training)
        pooled, centroids, alignments = self.align(texts, context)
        if "typical_clusters" in inputs:
            targets = texts.per_token(inputs["typical_clusters"])
            self.alignment_loss(_cross_entropy(targets, alignments))
        if self.autoencoder is not None and "tfidf_ids" in inputs:  # equations 1 to 6
            tfidf = inputs["tfidf_ids"], inputs["tfidf_weights"]
            self.autoencoder(*tfidf, centroids, training=training)
        return pooled  # `call` adds the softmax of equation 12

    def start_from(self, settings: PlannedNetwork, corpus: Corpus) -> None:
        super().start_from(settings, corpus)
        self.start_clusters(settings, corpus, starting_words(settings, corpus))

    def start_clusters(self, settings: PlannedNetwork, corpus: Corpus, table: Floats) -> None:
        """Start the autoencoder and the centroids from a vector for each word."""
        clusters, seed = self.spec.num_clusters, settings.seed
        texts, tfidf = corpus.all_texts, corpus.tfidf
        sample = texts[np.random.default_rng(seed).permutation(len(texts))[:_TEXTS_CLUSTERED]]
        if isinstance(self.autoencoder, TopicAutoencoder):
            self.autoencoder.start_from(table, tfidf.mean(sample))
        if settings.centroid_init == "texts" and self.autoencoder and len(sample) >= clusters:
            codes = np.vstack([*self.autoencoder.codes(sample, tfidf)])
            self.centroids.centroids.assign(centres_of_codes(codes, clusters, seed))
        else:
            centres = initial_centroids(table, clusters, settings.centroid_init, seed)
            self.centroids.centroids.assign(centres)

    def as_part(self, max_length: int) -> Part:
        arrays = {"centroids": self.centroids.centroids.numpy()}
        parts = self._encoder.parts() | {"output": self.norm.weights + self.project.weights}
        if "score" in self.custom:
            raise not_in_numpy("it has a score of your own")
        for index, align in enumerate(self.aligns):
            arrays |= {f"layer{index}.score_{w.name}": w.numpy() for w in align.weights}
            parts[f"layer{index}"] = self.aggregates[index].weights
        sizes = ("embedding", "width", "num_clusters", "num_layers", "score")
        architecture = {name: getattr(self.spec, name) for name in sizes}
        weights = self.runtime_arrays(parts) | arrays
        return Part("clue", architecture | {"epsilon": EPSILON}, weights, max_length)


def _cross_entropy(targets: Tensor, alignments: list[Tensor]) -> Tensor:
    """The mean over the tokens and the layers, as (1,). The targets of padding are all 0."""
    logs = sum(ops.log(ops.cast(each, "float32") + 1e-9) for each in alignments) / len(alignments)
    return ops.expand_dims(-ops.sum(targets * logs) / ops.maximum(ops.sum(targets), 1), 0)
