"""The default recipe's autoencoder, whose clusters do not collapse. See docs/papers/clue.md."""

from typing import Any

import keras
import numpy as np
from keras import ops

from clue_tf.layers import kernels
from clue_tf.layers.basic import WordTable
from clue_tf.layers.tensors import Tensor
from clue_tf.models.autoencoder import Autoencoder
from clue_tf.models.specs import ClueSpec
from clue_tf.text.sequences import PADDING, Floats

_MOST_WORDS = 30_000  # rarer ones say little about a topic, and each takes 7 KB in training
_FIRST_LOG_VARIANCE = -2.0
_FIRST_SHARPNESS = 0.3


class TopicAutoencoder(Autoencoder):
    """A code is a weighted sum of word vectors, and is decoded to a distribution over words."""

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
