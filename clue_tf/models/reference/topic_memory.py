"""Zeng et al., Topic Memory Networks for Short Text Classification, in their released shape."""

import keras
from keras import ops
from keras.layers import Dense

from clue_tf.layers import kernels
from clue_tf.layers.basic import LossTerm, WordTable
from clue_tf.layers.tensors import Tensor
from clue_tf.models.autoencoder import gaussian_divergence
from clue_tf.models.reference.base import ReferenceNetwork
from clue_tf.models.reference.convolutional import convolutions, pooled_maps

_TOPICS, _HIDDEN, _MEMORY = 50, 500, 150


@keras.saving.register_keras_serializable("clue_tf")
class TopicMemoryNetwork(ReferenceNetwork):
    fewest_weights = (_HIDDEN, _MEMORY, 0)

    def add_layers(self) -> None:
        words = self.spec.vocabulary_size
        # The neural topic model, in float32.
        self.bag = WordTable(words, _HIDDEN, "glorot_uniform", name="bag")
        self.hidden = Dense(_HIDDEN, "relu", name="hidden")
        self.to_latent = Dense(2 * _TOPICS, name="to_latent")
        self.mixture = Dense(_TOPICS, "tanh", name="mixture")
        self.topics = Dense(words, name="topics")
        self.topics.build((None, _TOPICS))
        self.reconstruction_loss = LossTerm("reconstruction_loss", 1.0)
        self.kl_loss = LossTerm("kl_loss", 1.0)
        # The memory and the classifier.
        self.memory, self.query, self.recall, self.join = (
            Dense(_MEMORY, "relu", **self.named(name))
            for name in ("memory", "query", "recall", "join")
        )
        self.convolutions = convolutions(self, windows=(1, 2, 3), maps=512)

    def word_axes(self) -> dict[int, int]:
        own = dict.fromkeys(map(id, self.topics.weights), -1) | {id(self.memory.kernel): 0}
        return super().word_axes() | own

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors, mask = self.vectors_and_mask(inputs["tokens"], training)
        mixture = self._topic_model(inputs["tokens"], ops.cast(mask, "float32"), training)
        memory = self.memory(ops.softmax(ops.stop_gradient(self.topics.kernel)))  # a row a topic
        queries = self.query(vectors)
        match = ops.einsum("bte,ke->btk", queries, memory)
        recalled = self.recall(match + ops.cast(ops.expand_dims(mixture, 1), match.dtype))
        return pooled_maps(self.convolutions, self.join(queries + recalled), mask)

    def _topic_model(self, tokens: Tensor, real: Tensor, training: bool) -> Tensor:
        """Each text's topic mixture. In training it adds the variational bound for each word."""
        lengths = ops.sum(real, axis=1, keepdims=True)
        bag = kernels.current().sum_rows(self.bag, tokens, real / ops.sqrt(lengths))
        mean, log_variance = ops.split(self.to_latent(self.hidden(ops.relu(bag)) + bag), 2, axis=1)
        if training:
            noise = keras.random.normal(ops.shape(mean), seed=self.seed_generator)
            sample = mean + ops.exp(log_variance / 2) * noise
            logs = ops.log_softmax(self.topics(sample + self.mixture(sample)))
            own = ops.take_along_axis(logs, tokens, axis=1)
            self.reconstruction_loss(-ops.sum(own * real / lengths, axis=1))
            self.kl_loss(gaussian_divergence(mean, log_variance) / lengths[:, 0])
        return mean + self.mixture(mean)
