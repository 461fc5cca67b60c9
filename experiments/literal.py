"""CluE-CVAE as its equations read: stock Keras layers, full padding and dense tf-idf.

The benchmark times the product against it, and the tests compare their losses and gradients.
"""

import warnings

import keras
import numpy as np
from keras import layers, ops

from clue_tf.models.specs import ClueSpec


class LiteralClue(keras.Model):
    def __init__(self, spec: ClueSpec, use_cudnn: bool = False) -> None:
        super().__init__()
        self.spec = spec
        words, width = spec.vocabulary_size, spec.width
        self.seed_generator = keras.random.SeedGenerator(0)
        self.embed = layers.Embedding(words, width)
        self.centroids = self.add_weight((spec.num_clusters, width), "glorot_uniform")
        cudnn = "auto" if use_cudnn else False
        self.lstm = layers.Bidirectional(
            layers.LSTM(width // 2, return_sequences=True, use_cudnn=cudnn)
        )
        self.reduce = [layers.Dense(width, use_bias=False) for _ in range(spec.num_layers)]
        self.norms = [layers.LayerNormalization(epsilon=1e-5) for _ in range(spec.num_layers + 1)]
        self.project = layers.Dense(width, activation="relu")
        self.classify = layers.Dense(spec.num_classes, activation="softmax")
        self.dropout = layers.Dropout(spec.dropout)
        self.encode = [layers.Dense(width, activation="relu"), layers.Dense(2 * width)]
        self.decode = [layers.Dense(width, activation="relu"), layers.Dense(words)]
        self({"tokens": np.ones((1, 2), np.int32), "tfidf": np.zeros((1, words), np.float32)})

    def build(self, input_shape: dict) -> None:
        """The first call builds each layer."""

    def call(self, inputs: dict, training: bool = False):
        self._add_autoencoder_losses(inputs["tfidf"], training)
        mask = inputs["tokens"] > 0
        embedded = self.dropout(self.embed(inputs["tokens"]), training=training)
        with warnings.catch_warnings(action="ignore"):  # that the LSTM will not pass the mask on
            h = s = self.lstm(embedded, mask=mask)
        for reduce, norm in zip(self.reduce, self.norms, strict=False):
            a = ops.softmax(ops.matmul(s, ops.transpose(self.centroids)))
            outer = a[..., :, None] * s[..., None, :]
            flat = (*ops.shape(s)[:2], self.spec.num_clusters * self.spec.width)
            s = norm(reduce(ops.reshape(outer, flat)) + s)
        o = self.project(self.norms[-1](s + h))
        o = ops.max(ops.where(mask[..., None], o, -np.inf), axis=1)
        return self.classify(self.dropout(o, training=training))

    def _add_autoencoder_losses(self, x, training: bool) -> None:
        spec = self.spec
        mean, log_variance = ops.split(self.encode[1](self.encode[0](x)), 2, axis=1)
        z = mean
        if training:
            noise = keras.random.normal(ops.shape(mean), seed=self.seed_generator)
            z = mean + ops.exp(log_variance / 2) * noise
        distance = ops.sum((z[:, None] - self.centroids) ** 2, axis=2)
        q = (1 + distance / spec.alpha) ** (-(spec.alpha + 1) / 2)
        q /= ops.sum(q, axis=1, keepdims=True)
        r = q**2 / ops.sum(q, axis=0)
        p = ops.stop_gradient(r / ops.sum(r, axis=1, keepdims=True))
        for weight, terms in (
            (spec.lambda_cluster, p * ops.log(p / q)),
            (spec.lambda_reconstruction, (x - self.decode[1](self.decode[0](z))) ** 2),
            (spec.lambda_kl, -(1 + log_variance - mean**2 - ops.exp(log_variance)) / 2),
        ):
            self.add_loss(weight * ops.mean(ops.sum(terms, axis=1)))


def literal_inputs(inputs: dict, words: int, max_length: int) -> dict:
    """The product's batch, padded to the maximum length and with tf-idf written out."""
    tokens = inputs["tokens"]
    tfidf = np.zeros((len(tokens), words), np.float32)
    np.put_along_axis(tfidf, inputs["tfidf_ids"], inputs["tfidf_weights"], axis=1)
    return {"tokens": np.pad(tokens, [(0, 0), (0, max_length - tokens.shape[1])]), "tfidf": tfidf}
