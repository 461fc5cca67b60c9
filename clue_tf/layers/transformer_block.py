"""A transformer's weights as Keras layers, and the operations that run an architecture on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops
from keras.initializers import TruncatedNormal

from clue_tf.encoders import bert
from clue_tf.layers import kernels
from clue_tf.layers.basic import EPSILON, ResidualNorm
from clue_tf.layers.kernels.portable import Relative
from clue_tf.layers.tensors import INTEGERS, Tensor

Shapes = Mapping[str, Sequence[int]]

# A .keras file finds weights by the attributes that hold their layers, so BERT's parts keep the
# attributes under which released networks have them.
_STORED_PARTS = {
    "qkv": "project",
    "attention_out": "merge",
    "ffn_in": "widen",
    "ffn_out": "narrow",
    "norm": "norm",
}
_STORED_NORMS = ("attention_norm", "ffn_norm")


class EncoderStage(keras.layers.Layer):
    """The weights of a transformer's embedding, or of one of its layers.

    Args:
        shapes: The shape of each weight, by its name. A ".kernel" and its ".bias" become a dense
            layer, and a ".scale" and its ".shift" a layer normalisation. The others never train.
        heads: The number of attention heads.
        epsilon: What the normalisations add to the variance.
        dropout: The share of values that dropout drops in training.
        spread: The standard deviation of the kernels' random start. With 0 they start as zeros,
            which is quicker if pretrained weights will replace them.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(
        self,
        shapes: Shapes,
        heads: int,
        epsilon: float,
        dropout: float = 0,
        spread: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        dense, norms, self._arrays = {}, {}, {}
        for name, shape in shapes.items():
            part, _, kind = name.rpartition(".")
            if kind == "kernel":
                start = TruncatedNormal(stddev=spread) if spread else "zeros"
                dense[part] = keras.layers.Dense(
                    shape[1], kernel_initializer=start, dtype=self.dtype_policy, name=part
                )
                dense[part].build((None, shape[0]))
            elif kind == "scale":
                norms[part] = ResidualNorm(epsilon, dtype=self.dtype_policy, name=part)
                norms[part].build((None, *shape))
            elif kind not in ("bias", "shift"):
                self._arrays[name] = self.add_weight(
                    shape, "zeros", _dtype(name), trainable=False, autocast=False
                )
        self._parts = dense | norms
        for part in _STORED_PARTS.keys() & self._parts.keys():
            setattr(self, _STORED_PARTS[part], self._parts[part])
        self.norms = [norms[part] for part in _STORED_NORMS if part in norms]
        self.dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy)
        self.built = True

    def part(self, name: str) -> keras.Layer:
        """The dense layer or the normalisation that has this name."""
        return self._parts[name]

    def named_weights(self) -> dict[str, keras.Variable]:
        """Every weight, under its name in `shapes`."""
        return dict(self._arrays) | {
            f"{name}.{weight.name}": weight
            for name, part in self._parts.items()
            for weight in part.weights
        }


@dataclass(frozen=True)
class KerasOperations:
    """`runtime.architectures.Operations`, on values that are laid out as `texts.ids` is.

    Keras's own attention layer is not used, since it would spend most of its time on padding.
    """

    stage: EncoderStage
    texts: Any  # the kernels' `Texts`
    training: bool = False

    def has(self, name: str) -> bool:
        return name in self.stage.named_weights()

    def at_places(self, name: str, values: Tensor) -> Tensor:
        rows = kernels.current().take_rows(self.stage.named_weights()[name], self.texts.places())
        return ops.cast(rows, self.stage.compute_dtype)

    def dense(self, name: str, values: Tensor, activation: str | None = None) -> Tensor:
        values = self.stage.part(name)(values)
        if activation == "gelu":
            return kernels.current().gelu(values)
        return keras.activations.get(activation)(values)

    def layer_norm(self, name: str, values: Tensor) -> Tensor:
        return self.stage.part(name)(values)

    def attention(self, qkv: Tensor, rotary: str | None = None, bias: str | None = None) -> Tensor:
        arrays = (self.stage.named_weights()[name] if name else None for name in (rotary, bias))
        return self.texts.attention(qkv, self.stage.heads, Relative(*arrays))

    def dropout(self, values: Tensor) -> Tensor:
        return self.stage.dropout(values, training=True) if self.training else values


class TransformerBlock(EncoderStage):
    """A layer of the encoder in Vaswani et al., which is BERT's layer with a ReLU.

    Args:
        width: The size of a token's state.
        heads: The number of attention heads, which must divide `width`.
        inner: The size of the feed-forward network's hidden layer.
        dropout: The share of values that dropout drops in training.
        **kwargs: The arguments of every Keras layer, such as `name` and `dtype`.
    """

    def __init__(self, width: int, heads: int, inner: int, dropout: float, **kwargs: Any) -> None:
        # From Keras's larger starting weights, a deep stack begins by erasing the words.
        super().__init__(bert.shapes(width, inner), heads, EPSILON, dropout, spread=0.02, **kwargs)

    def refine(self, states: Tensor, texts: Any, training: bool) -> Tensor:
        """Run the layer over the tokens' states, which are laid out as `texts.ids` is."""
        return bert.layer(KerasOperations(self, texts, training), states, activation="relu")


def _dtype(name: str) -> str:
    if name == "table.owners":
        return INTEGERS
    return "uint8" if name in ("table.pointers", "tokenizer") else "float32"
