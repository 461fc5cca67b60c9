"""The encoder of Vaswani et al., Attention Is All You Need, and a maximum over the tokens."""

from typing import Any

import keras
import numpy as np
from keras import ops
from keras.initializers import TruncatedNormal
from keras.layers import Dense, Dropout

from clue_tf.layers import kernels
from clue_tf.layers.residual_norm import ResidualNorm
from clue_tf.layers.tensors import Tensor
from clue_tf.models.reference.base import ReferenceNetwork, max_pool
from clue_tf.text.sequences import PADDING
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION


class _Block(keras.layers.Layer):
    """Keras's own attention would spend most of its time projecting the padding."""

    def __init__(self, width: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        heads, dtype = max(n for n in range(1, 9) if width % n == 0), self.dtype_policy
        self._head_shape = (heads, width // heads)

        def dense(units: int, activation: str | None = None) -> Dense:
            # From Keras's larger weights, a deep stack starts by erasing the words.
            start = TruncatedNormal(stddev=0.02)
            return Dense(units, activation, kernel_initializer=start, dtype=dtype)

        self.project, self.merge = dense(3 * width), dense(width)
        self.widen, self.narrow = dense(4 * width, "relu"), dense(width)
        self.norms = [ResidualNorm(dtype=dtype) for _ in range(2)]
        self.dropout = Dropout(dropout, dtype=dtype)
        self.built = True

    def refine(self, states: Tensor, texts: Any, real: Tensor, training: bool) -> Tensor:
        attended = texts.per_token(self._attend(texts.padded(self.project(states)), real))
        states = self.norms[0](self.dropout(self.merge(attended), training=training), states)
        fed = self.narrow(self.widen(states))
        return self.norms[1](self.dropout(fed, training=training), states)

    def _attend(self, projected: Tensor, real: Tensor) -> Tensor:
        """(B, T, 3D) -> (B, T, D)"""
        (batch, length), (heads, size) = ops.shape(real), self._head_shape
        by_head = ops.reshape(projected, (batch, length, 3 * heads, size))
        queries, keys, values = ops.split(ops.swapaxes(by_head, 1, 2), 3, axis=1)
        scores = ops.einsum("bhtd,bhsd->bhts", queries * size**-0.5, keys)
        shares = ops.softmax(
            scores + ops.cast(ops.where(real, 0, -1e4), scores.dtype)[:, None, None]
        )
        return ops.reshape(ops.swapaxes(shares @ values, 1, 2), (batch, length, heads * size))


@keras.saving.register_keras_serializable("clue_tf")
class Transformer6(ReferenceNetwork):
    depth, fewest_weights = 6, (0, 0, 6 * 12)

    def add_layers(self) -> None:
        shape = (self.spec.width, self.spec.dropout)
        self.blocks = [_Block(*shape, **self.named(f"block{n}")) for n in range(self.depth)]

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        texts = kernels.current().Texts(inputs["tokens"])
        real = ops.not_equal(inputs["tokens"], PADDING)
        vectors = self.embed(texts.ids, training)
        places = texts.per_token(ops.cumsum(ops.ones_like(real, "float32"), axis=1)[..., None] - 1)
        # To a deviation of 1, which the paper's factor √width gives its own vectors.
        states = vectors / STANDARD_DEVIATION + ops.cast(self._positions(places), vectors.dtype)
        for block in self.blocks:
            states = block.refine(states, texts, real, training)
        return max_pool(texts.padded(states), real)

    def _positions(self, places: Tensor) -> Tensor:
        pair, is_cosine = np.divmod(np.arange(self.spec.width, dtype=np.float32), 2)
        return ops.sin(places * 10_000 ** (-2 * pair / self.spec.width) + is_cosine * np.pi / 2)


@keras.saving.register_keras_serializable("clue_tf")
class Transformer12(Transformer6):
    depth = 12
