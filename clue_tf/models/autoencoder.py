"""CluE's left half: the tf-idf autoencoder whose codes pull on the centroids (equations 1 to 6)."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.layers import Dense

from clue_tf.layers import StudentTSoftAssign, kernels
from clue_tf.layers.basic import LossTerm, WordTable
from clue_tf.layers.tensors import Tensor
from clue_tf.models.specs import ClueSpec
from clue_tf.text.sequences import PADDING, Floats, Sequences
from clue_tf.text.tfidf import TfIdf

_MOST_WORDS = 30_000  # rarer ones say little about a topic, and each takes 7 KB in training
_FIRST_LOG_VARIANCE = -2.0
_FIRST_SHARPNESS = 0.3


class Autoencoder(keras.layers.Layer):
    """Adds the clustering, reconstruction and KL terms, and returns the soft assignment (B, K)."""

    assigns_the_mean = False  # whether the clusters see a code's mean, or its noisy sample

    def __init__(self, spec: ClueSpec, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.spec = spec
        self.variational = spec.autoencoder == "variational"
        self.seed_generator = keras.random.SeedGenerator()

    def add_loss_terms(self) -> None:
        """Call this after making the encoder and the decoder."""
        spec = self.spec
        self.assign = StudentTSoftAssign(spec.alpha, name="assign")
        self.cluster_loss = LossTerm("cluster_loss", spec.lambda_cluster)
        self.reconstruction_loss = LossTerm("reconstruction_loss", spec.lambda_reconstruction)
        if self.variational:
            self.kl_loss = LossTerm("kl_loss", spec.lambda_kl)
        self.assign.build([(None, spec.width), (spec.num_clusters, spec.width)])
        self.built = True

    def encode(self, ids: Tensor, weights: Tensor) -> tuple[Tensor, Tensor | None]:
        """Each text's mean code and, if it is variational, the logarithm of its variance."""
        raise NotImplementedError

    def codes(self, texts: Sequences, tfidf: TfIdf) -> Iterator[Floats]:
        """Each text's code, without noise, 512 texts at a time."""
        for rows in np.array_split(np.arange(len(texts)), -(-len(texts) // 512)):
            yield ops.convert_to_numpy(self.encode(*tfidf(texts.padded(rows)))[0])

    def reconstruction_error(
        self, latent: Tensor, ids: Tensor, weights: Tensor, training: bool
    ) -> Tensor:
        raise NotImplementedError

    def call(
        self, ids: Tensor, weights: Tensor, centroids: Tensor, training: bool = False
    ) -> Tensor:
        mean, log_variance = self.encode(ids, weights)
        latent = mean
        if log_variance is not None:
            self.kl_loss(gaussian_divergence(mean, log_variance))
            if training:  # equation 1
                noise = keras.random.normal(ops.shape(mean), seed=self.seed_generator)
                latent = mean + ops.exp(log_variance / 2) * noise

        assignment = self.assign([mean if self.assigns_the_mean else latent, centroids])  # eq. 2
        self.cluster_loss(cluster_divergence(assignment))
        self.reconstruction_loss(self.reconstruction_error(latent, ids, weights, training))
        return assignment

    def decoded(self, hidden: Tensor, ids: Tensor, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The output for enough words, how many each stands for, and the output at `ids`."""
        words, samples = self.decoder_bias.embeddings.shape[0], self.spec.reconstruction_samples
        if training and samples and samples < words:
            sampled = keras.random.randint((samples,), 0, words, seed=self.seed_generator)
            scored, importance, places = kernels.current().words_to_score(ids, sampled, words)
        else:
            scored, importance, places = ops.arange(words), 1.0, ids
        output = ops.einsum("bd,wd->bw", hidden, self.decoder_kernel(scored))
        output += ops.transpose(self.decoder_bias(scored))
        return output, importance, ops.take_along_axis(output, places, axis=1)


class PaperAutoencoder(Autoencoder):
    """The paper's autoencoder, which has two layers each way and the squared error."""

    def __init__(self, spec: ClueSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        words, width = spec.vocabulary_size, spec.width
        # The encoder, f. Its first layer is a table, so only a text's own words are multiplied.
        self.encoder_kernel = WordTable(words, width, "glorot_uniform", name="encoder_kernel")
        self.encoder_bias = self.add_weight((width,), "zeros", name="encoder_bias")
        self.to_latent = Dense(width * (2 if self.variational else 1), name="to_latent")
        # The decoder, g. It starts at zero, so a word's output is zero until the word is seen.
        self.from_latent = Dense(width, activation="relu", name="from_latent")
        self.decoder_kernel = WordTable(words, width, name="decoder_kernel")
        self.decoder_bias = WordTable(words, 1, name="decoder_bias")
        self.to_latent.build((None, width))
        self.from_latent.build((None, width))
        self.add_loss_terms()

    def encode(self, ids: Tensor, weights: Tensor) -> tuple[Tensor, Tensor | None]:
        summed = kernels.current().sum_rows(self.encoder_kernel, ids, weights)
        latent = self.to_latent(ops.relu(summed + self.encoder_bias))
        return ops.split(latent, 2, axis=1) if self.variational else (latent, None)

    def reconstruction_error(
        self, latent: Tensor, ids: Tensor, weights: Tensor, training: bool
    ) -> Tensor:
        """Equation 5 for each text, as ‖x′‖² − 2 x·x′ + ‖x‖², so that x stays sparse."""
        output, importance, at_own_words = self.decoded(self.from_latent(latent), ids, training)
        return ops.sum(importance * ops.square(output), axis=1) + ops.sum(
            weights * (weights - 2 * at_own_words), axis=1
        )


def cluster_divergence(assignment: Tensor) -> Tensor:
    """Equations 3 and 4 for each text: KL(p ‖ q), where the target p sharpens q over the batch."""
    q = ops.maximum(assignment, 1e-12)
    sharpened = ops.square(q) / ops.sum(q, axis=0)
    p = ops.stop_gradient(sharpened / ops.sum(sharpened, axis=1, keepdims=True))
    return ops.sum(p * ops.log(p / q), axis=1)


def gaussian_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Equation 6 for each text, with the sign that makes it a divergence from N(0, I)."""
    return ops.sum(ops.square(mean) + ops.exp(log_variance) - 1 - log_variance, axis=1) / 2


class TopicAutoencoder(Autoencoder):
    """The default recipe's autoencoder, whose clusters do not collapse. See docs/papers/clue.md.

    A code is a weighted sum of word vectors, and is decoded to a distribution over words.
    """

    assigns_the_mean = True

    def __init__(self, spec: ClueSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.words, width = min(spec.vocabulary_size, _MOST_WORDS), spec.width
        self.encoder_kernel = WordTable(self.words, width, name="encoder_kernel")
        self.encoder_bias = self.add_weight((width,), "zeros", name="encoder_bias")
        if self.variational:
            start = keras.initializers.Constant(_FIRST_LOG_VARIANCE)
            self.log_variance = self.add_weight((width,), start, name="log_variance")
        self.decoder_kernel = WordTable(self.words, width, name="decoder_kernel")
        self.decoder_bias = WordTable(self.words, 1, name="decoder_bias")
        self.add_loss_terms()

    def start_from(self, table: Floats, mean_tfidf: Floats) -> None:
        """Start as the tf-idf sum of these word vectors, centred on the average text."""
        table, mean_tfidf = table[: self.words], mean_tfidf[: self.words]
        table = table - np.einsum("w,wd->d", mean_tfidf, table) / (mean_tfidf.sum() or 1)
        self.encoder_kernel.embeddings.assign(table)
        self.decoder_kernel.embeddings.assign(_FIRST_SHARPNESS * table)
        self.decoder_bias.embeddings.assign(np.log(mean_tfidf + 1e-5)[:, None])

    def encode(self, ids: Tensor, weights: Tensor) -> tuple[Tensor, Tensor | None]:
        summed = kernels.current().sum_rows(self.encoder_kernel, *self._common(ids, weights))
        mean = summed + self.encoder_bias
        return mean, ops.zeros_like(mean) + self.log_variance if self.variational else None

    def reconstruction_error(
        self, latent: Tensor, ids: Tensor, weights: Tensor, training: bool
    ) -> Tensor:
        """The cross-entropy of each text's words, weighted by their tf-idf."""
        ids, weights = self._common(ids, weights)
        output, importance, at_own_words = self.decoded(latent, ids, training)
        highest = ops.stop_gradient(ops.max(output, axis=1, keepdims=True))
        total = ops.sum(importance * ops.exp(output - highest), axis=1, keepdims=True)
        surprise = ops.log(total) + highest - at_own_words
        return ops.sum(weights * surprise, axis=1) / ops.maximum(ops.sum(weights, axis=1), 1e-6)

    def _common(self, ids: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        common = ops.less(ids, self.words)
        return ops.where(common, ids, PADDING), ops.where(common, weights, 0.0)
