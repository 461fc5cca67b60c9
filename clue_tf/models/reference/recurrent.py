"""The reference networks that read a text in both directions."""

import keras
from keras import ops
from keras.layers import Dense

from clue_tf.layers import kernels
from clue_tf.layers.basic import LossTerm
from clue_tf.layers.tensors import Tensor, zero_masked
from clue_tf.models.encoders import both_ways, last_of
from clue_tf.models.reference.base import ReferenceNetwork, max_pool
from clue_tf.text.sequences import PADDING

_HOPS = 30


@keras.saving.register_keras_serializable("clue_tf")
class BiLstm(ReferenceNetwork):
    """The last state of each direction."""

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
