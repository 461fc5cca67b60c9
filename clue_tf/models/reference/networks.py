"""The networks that the CluE paper compares itself with. See docs/papers/reproducing.md."""

import logging
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.layers import Conv1D, Dense

from clue_tf.layers import kernels
from clue_tf.layers.basic import LossTerm, WordTable
from clue_tf.layers.tensors import Tensor, zero_masked
from clue_tf.layers.transformer_block import TransformerBlock
from clue_tf.models.autoencoder import gaussian_divergence
from clue_tf.models.encoders import both_ways, last_of
from clue_tf.models.reference.base import ReferenceNetwork, max_pool
from clue_tf.text.sequences import PADDING
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION

log = logging.getLogger(__name__)

_HOPS = 30  # how many times the attentive LSTM attends to a text
_WINDOW = 2  # without a parse, the graph joins a word to this many on each side
# The sizes of the topic memory network.
_TOPICS = 50
_HIDDEN = 500
_MEMORY = 150


@keras.saving.register_keras_serializable("clue_tf")
class TextCnn(ReferenceNetwork):
    """Kim, Convolutional Neural Networks for Sentence Classification."""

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


@keras.saving.register_keras_serializable("clue_tf")
class BiLstm(ReferenceNetwork):
    """A bidirectional LSTM, which classifies the last state of each direction."""

    fewest_weights = (0, 0, 3)

    def add_layers(self) -> None:
        self.lstm = both_ways("lstm", self.spec.width // 2, self.spec, "recurrent")

    def states(self, tokens: Tensor, training: bool) -> Tensor:
        texts = kernels.current().Texts(tokens)
        return texts.padded(texts.bidirectional(self.lstm, self.embed(texts.ids, training)))

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        forward, backward = ops.split(self.states(inputs["tokens"], training), 2, axis=2)
        mask = ops.not_equal(inputs["tokens"], PADDING)
        return ops.concatenate([last_of(forward, mask), backward[:, 0]], 1)


@keras.saving.register_keras_serializable("clue_tf")
class AttentiveBiLstm(BiLstm):
    """Lin et al., A Structured Self-attentive Sentence Embedding."""

    fewest_weights = (0, 0, 20)

    def add_layers(self) -> None:
        super().add_layers()
        self.attend = Dense(350, "tanh", use_bias=False, **self.named("attend"))
        self.hops = Dense(_HOPS, use_bias=False, **self.named("hops"))
        self.hidden = Dense(self.spec.width, "relu", **self.named("hidden"))
        self.redundancy = LossTerm("redundancy_loss", 1.0)

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        states = self.states(inputs["tokens"], training)
        mask = ops.expand_dims(ops.not_equal(inputs["tokens"], PADDING), -1)
        attention = ops.softmax(ops.where(mask, self.hops(self.attend(states)), -1e4), axis=1)
        if training:
            overlap = ops.cast(ops.einsum("btr,bts->brs", attention, attention), "float32")
            # The mean, as in their code. Their paper's sum drowns the classification loss.
            self.redundancy(ops.mean(ops.square(overlap - ops.eye(_HOPS)), axis=(1, 2)))
        matrix = ops.einsum("btr,btd->brd", attention, states)
        return self.hidden(ops.reshape(matrix, (-1, _HOPS * states.shape[-1])))


@keras.saving.register_keras_serializable("clue_tf")
class Rcnn(ReferenceNetwork):
    """Lai et al., Recurrent Convolutional Neural Networks for Text Classification."""

    fewest_weights = (0, 200, 0)

    def add_layers(self) -> None:
        self.contexts = both_ways("rnn", 50, self.spec, "recurrent")
        self.hidden = Dense(100, "tanh", **self.named("hidden"))

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors, mask = self.vectors_and_mask(inputs["tokens"], training)
        states = zero_masked(self.contexts(vectors, mask=mask), mask)
        forward, backward = ops.split(states, 2, axis=2)
        # A word's contexts hold its neighbours and not the word itself.
        left = ops.pad(forward[:, :-1], ((0, 0), (1, 0), (0, 0)))
        right = ops.pad(backward[:, 1:], ((0, 0), (0, 1), (0, 0)))
        return max_pool(self.hidden(ops.concatenate([left, vectors, right], axis=2)), mask)


@keras.saving.register_keras_serializable("clue_tf")
class TextLevelGcn(BiLstm):
    """A graph network over each text's own graph, after Zhang, Li and Song.

    With a parser it also takes "heads": each token's head, counted from 1.
    """

    def start_from(self, *arguments: Any) -> None:
        if not self.spec.parser:
            log.warning("With no parser, the graph joins nearby words: a departure from the paper.")
        super().start_from(*arguments)

    def add_layers(self) -> None:
        super().add_layers()
        width = self.spec.width
        self.convolutions = [Dense(width, "relu", **self.named(f"graph{n}")) for n in range(2)]

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        states = self.states(inputs["tokens"], training)
        mask = ops.not_equal(inputs["tokens"], PADDING)
        edges = ops.cast(self.edges(inputs, mask), states.dtype)
        averaging = edges / (ops.sum(edges, axis=2, keepdims=True) + 1)
        for convolution in self.convolutions:
            states = convolution(ops.matmul(averaging, states))
        return max_pool(states, mask)

    def edges(self, inputs: dict[str, Tensor], mask: Tensor) -> Tensor:
        """The graph's edges, (B, T, T). They go both ways, and each token has one to itself."""
        places = ops.cumsum(ops.ones_like(mask[0], "int32"))
        gaps = ops.abs(ops.expand_dims(places, 1) - places)
        if not self.spec.parser:
            return ops.logical_and(gaps <= _WINDOW, ops.expand_dims(mask, 1))
        up = ops.equal(ops.expand_dims(inputs["heads"], 2), places)
        return ops.logical_or(ops.logical_or(up, ops.swapaxes(up, 1, 2)), ops.equal(gaps, 0))


@keras.saving.register_keras_serializable("clue_tf")
class TopicMemoryNetwork(ReferenceNetwork):
    """Zeng et al., Topic Memory Networks for Short Text Classification, in their released shape."""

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


@keras.saving.register_keras_serializable("clue_tf")
class Transformer6(ReferenceNetwork):
    """The encoder of Vaswani et al., Attention Is All You Need, and a maximum over the tokens."""

    depth = 6
    fewest_weights = (0, 0, 6 * 12)

    def add_layers(self) -> None:
        width = self.spec.width
        shape = (width, max(n for n in range(1, 9) if width % n == 0), 4 * width, self.spec.dropout)
        names = (self.named(f"block{n}") for n in range(self.depth))
        self.blocks = [TransformerBlock(*shape, **name) for name in names]

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        texts = kernels.current().Texts(inputs["tokens"])
        real = ops.not_equal(inputs["tokens"], PADDING)
        vectors = self.embed(texts.ids, training)
        places = texts.per_token(ops.cumsum(ops.ones_like(real, "float32"), axis=1)[..., None] - 1)
        # The vectors are scaled to a deviation of 1, as the paper's factor √width scales its own.
        states = vectors / STANDARD_DEVIATION + ops.cast(self._positions(places), vectors.dtype)
        for block in self.blocks:
            states = block.refine(states, texts, training)
        return max_pool(texts.padded(states), real)

    def _positions(self, places: Tensor) -> Tensor:
        pair, is_cosine = np.divmod(np.arange(self.spec.width, dtype=np.float32), 2)
        return ops.sin(places * 10_000 ** (-2 * pair / self.spec.width) + is_cosine * np.pi / 2)


@keras.saving.register_keras_serializable("clue_tf")
class Transformer12(Transformer6):
    depth = 12
