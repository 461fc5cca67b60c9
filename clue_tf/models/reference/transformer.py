"""The encoder of Vaswani et al., Attention Is All You Need, and a maximum over the tokens."""

import keras
import numpy as np
from keras import ops

from clue_tf.layers import kernels
from clue_tf.layers.tensors import Tensor
from clue_tf.layers.transformer_block import TransformerBlock
from clue_tf.models.reference.base import ReferenceNetwork, max_pool
from clue_tf.text.sequences import PADDING
from clue_tf.text.vectors.word_vectors import STANDARD_DEVIATION


@keras.saving.register_keras_serializable("clue_tf")
class Transformer6(ReferenceNetwork):
    depth, fewest_weights = 6, (0, 0, 6 * 12)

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
        # To a deviation of 1, which the paper's factor √width gives its own vectors.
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
