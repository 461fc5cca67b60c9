"""Shu and Nakayama's compositional codes, learned by rebuilding word vectors from them."""

import keras
import numpy as np
from keras import ops
from keras.layers import Dense

from clue_tf.layers.tensors import Tensor, gumbel_softmax
from clue_tf.text.sequences import Floats, Integers

_BATCH_SIZE = 128
_VISITS_OF_EACH_WORD = 400
_FEWEST_STEPS, _MOST_STEPS = 500, 20_000


class CodeLearner(keras.Model):
    def __init__(self, table: Floats, books: int, size: int) -> None:
        super().__init__()
        self.seed_generator = keras.random.SeedGenerator()
        self.table = self.add_weight(table.shape, "zeros", trainable=False)
        self.table.assign(table)
        self.hidden = Dense(max(books * size // 2, 1), activation="tanh")
        self.odds = Dense(books * size, activation="softplus")
        self.codebooks = self.add_weight((books, size, table.shape[1]), "random_normal")

    def logits(self, vectors: Tensor) -> Tensor:
        odds = ops.reshape(self.odds(self.hidden(vectors)), (-1, *self.codebooks.shape[:2]))
        return ops.log(odds + 1e-8)

    def call(self, ids: Tensor) -> Tensor:
        vectors = ops.take(self.table, ids, axis=0)
        sample = gumbel_softmax(self.logits(vectors), 1.0, self.seed_generator)
        errors = ops.sum(ops.square(ops.tensordot(sample, self.codebooks, 2) - vectors), axis=1)
        self.add_loss(ops.mean(errors))
        return errors


def learn_codes(table: Floats, books: int, size: int, seed: int) -> tuple[Integers, Floats]:
    """Return each row's codes, (words, books), and the codebooks, (books, size, width)."""
    steps = min(max(_VISITS_OF_EACH_WORD * len(table) // _BATCH_SIZE, _FEWEST_STEPS), _MOST_STEPS)
    ids = np.random.default_rng(seed).integers(len(table), size=steps * _BATCH_SIZE)
    deviation = table.std()  # so that one learning rate suits any vectors
    learner = CodeLearner(table / deviation, books, size)
    learner.compile(keras.optimizers.Adam(3e-3), jit_compile=False)
    learner.fit(ids, batch_size=_BATCH_SIZE, shuffle=False, verbose=0)
    codes = ops.convert_to_numpy(ops.argmax(learner.logits(table / deviation), axis=-1))
    return codes, learner.codebooks.numpy() * deviation
