"""A block of the encoder in Vaswani et al., Attention Is All You Need."""

from typing import Any

import keras
from keras import ops
from keras.initializers import TruncatedNormal
from keras.layers import Dense, Dropout

from clue_tf.layers.residual_norm import EPSILON, ResidualNorm
from clue_tf.layers.tensors import Tensor, softmax


class TransformerBlock(keras.layers.Layer):
    """Keras's own attention would spend most of its time projecting the padding."""

    def __init__(
        self,
        width: int,
        heads: int,
        inner: int,
        dropout: float,
        activation: Any = "relu",
        epsilon: float = EPSILON,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._head_shape, dtype = (heads, width // heads), self.dtype_policy

        def dense(units: int, activation: Any = None) -> Dense:
            # From Keras's larger weights, a deep stack starts by erasing the words.
            start = TruncatedNormal(stddev=0.02)
            return Dense(units, activation, kernel_initializer=start, dtype=dtype)

        self.project, self.merge = dense(3 * width), dense(width)
        self.widen, self.narrow = dense(inner, activation), dense(width)
        self.norms = [ResidualNorm(epsilon, dtype=dtype) for _ in range(2)]
        self.dropout = Dropout(dropout, dtype=dtype)
        self.built = True

    def parts(self) -> dict[str, keras.Layer]:
        """The layers that have weights, built, under the names that a model file gives them."""
        parts = {name: getattr(self, name) for name in ("project", "merge", "widen", "narrow")}
        parts |= dict(zip(("first_norm", "second_norm"), self.norms, strict=True))
        for name, layer in parts.items():
            if not layer.built:
                layer.build((None, self.widen.units if name == "narrow" else self.merge.units))
        return parts

    def refine(self, states: Tensor, texts: Any, training: bool) -> Tensor:
        attended = texts.attend(self._attend, self.project(states))
        states = self.norms[0](self.dropout(self.merge(attended), training=training), states)
        fed = self.narrow(self.widen(states))
        return self.norms[1](self.dropout(fed, training=training), states)

    def _attend(self, projected: Tensor, real: Tensor) -> Tensor:
        """(B, T, 3D) -> (B, T, D)"""
        (batch, length), (heads, size) = ops.shape(real), self._head_shape
        by_head = ops.reshape(projected, (batch, length, 3 * heads, size))
        queries, keys, values = ops.split(ops.swapaxes(by_head, 1, 2), 3, axis=1)
        scores = ops.einsum("bhtd,bhsd->bhts", queries * size**-0.5, keys)
        shares = softmax(scores + ops.cast(ops.where(real, 0, -1e4), scores.dtype)[:, None, None])
        return ops.reshape(ops.swapaxes(shares @ values, 1, 2), (batch, length, heads * size))
