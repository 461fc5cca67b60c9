"""The encoder of Vaswani et al., Attention Is All You Need, and a maximum over the tokens."""

from typing import Any

import keras
import numpy as np
from keras import ops
from keras.initializers import TruncatedNormal
from keras.layers import Dense, Dropout, MultiHeadAttention

from clue_tf.layers.residual_norm import ResidualNorm
from clue_tf.layers.tensors import Tensor
from clue_tf.models.baselines.base import Baseline, max_pool
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION


class _Block(keras.layers.Layer):
    def __init__(self, width: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        heads, dtype = max(n for n in range(1, 9) if width % n == 0), self.dtype_policy

        def options() -> dict[str, Any]:
            # From Keras's larger weights, a deep stack starts by erasing the words.
            return {"kernel_initializer": TruncatedNormal(stddev=0.02), "dtype": dtype}

        self.attention = MultiHeadAttention(heads, width // heads, **options())
        self.widen, self.narrow = Dense(4 * width, "relu", **options()), Dense(width, **options())
        self.norms = [ResidualNorm(dtype=dtype) for _ in range(2)]
        self.dropout = Dropout(dropout, dtype=dtype)
        self.built = True

    def call(self, states: Tensor, real: Tensor, training: bool = False) -> Tensor:
        attended = self.attention(states, states, attention_mask=ops.expand_dims(real, 1))
        states = self.norms[0](self.dropout(attended, training=training), states)
        fed = self.narrow(self.widen(states))
        return self.norms[1](self.dropout(fed, training=training), states)


@keras.saving.register_keras_serializable("clue_tf")
class Transformer6(Baseline):
    depth = 6

    def add_layers(self) -> None:
        shape = (self.spec.width, self.spec.dropout)
        self.blocks = [_Block(*shape, **self.named(f"block{n}")) for n in range(self.depth)]

    def encode(self, inputs: dict[str, Tensor], training: bool = False) -> Tensor:
        vectors, mask = self.vectors_and_mask(inputs["tokens"], training)
        # To a deviation of 1, which the paper's factor √width gives its own vectors.
        states = vectors / STANDARD_DEVIATION + ops.cast(self._positions(mask), vectors.dtype)
        for block in self.blocks:
            states = block(states, mask, training=training)
        return max_pool(states, mask)

    def _positions(self, mask: Tensor) -> Tensor:
        pair, is_cosine = np.divmod(np.arange(self.spec.width, dtype=np.float32), 2)
        places = ops.cumsum(ops.ones_like(mask[0], "float32")) - 1
        rates = 10_000 ** (-2 * pair / self.spec.width)
        return ops.sin(ops.expand_dims(places, 1) * rates + is_cosine * np.pi / 2)


@keras.saving.register_keras_serializable("clue_tf")
class Transformer12(Transformer6):
    depth = 12
